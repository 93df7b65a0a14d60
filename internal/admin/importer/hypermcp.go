package importer

import (
	"cmp"
	"errors"
	"path/filepath"
	"strings"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/plugins"
)

func (t *translation) hyperMCP(root value) {
	top := root.fields("plugins", "auths", "oci", "dynamic_loading", "insecure_skip_signature")
	if _, early := top["plugins"].raw.([]any); early {
		for _, entry := range top["plugins"].list() {
			t.hyperPlugin(entry.table()["name"].literal(), entry)
		}
	} else {
		for name, entry := range top["plugins"].entries {
			t.hyperPlugin(name, entry)
		}
	}
	if auths := top["auths"]; len(auths.table()) > 0 {
		auths.note("left out: halter reads a registry's log-in from Docker's config; run docker login REGISTRY")
	}
	oci := top["oci"].table()
	for _, skip := range []value{top["insecure_skip_signature"], oci["insecure_skip_signature"]} {
		if isTrue(skip) {
			skip.note("left out: halter checks signatures; accept unsigned plugins with --unsigned")
		}
	}
	for _, key := range []string{"cert_email", "cert_issuer", "cert_url", "fulcio_certs", "rekor_pub_keys"} {
		if oci[key].given() {
			top["oci"].note("left out: name each signer with halter trust add --identity IDENTITY --issuer URL --trusted-root FILE --for PATTERN")
			break
		}
	}
	if dynamic := top["dynamic_loading"]; isTrue(dynamic) {
		dynamic.note("left out: no tool can install a plugin; running servers get what a person installs with halter add SOURCE")
	}
}

func isTrue(v value) bool { return strings.EqualFold(v.literal(), "true") }

func (t *translation) hyperPlugin(name string, entry value) {
	if _, ours := entry.table()["source"]; ours {
		t.err = cmp.Or(t.err, hint.With(errors.New("this is halter's own config"), "use it as it is: halter --config %s sync", printable.Word(t.File)))
	}
	fields := entry.fields("url", "path", "name", "description", "runtime_config")
	rc := fields["runtime_config"].fields("allowed_hosts", "allowed_paths", "allowed_secrets", "env_vars", "memory_limit",
		"skip_tools", "skip_prompts", "skip_resources", "skip_resource_templates")
	location := fields["url"]
	if !location.given() {
		location = fields["path"]
	}
	var p Plugin
	var errSource, errHide error
	p.Source, errSource = t.source(location)
	p.Hide, errHide = hideList(rc["skip_tools"])
	if err := cmp.Or(errSource, errHide); err != nil {
		entry.note("the plugin is left out: %v", err)
		return
	}
	if p.Name = t.pluginName(name); p.Name != name {
		entry.note("renamed to %s, since a name is unique and has up to 40 letters, digits, - and _", p.Name)
	}
	for _, item := range rc["allowed_paths"].list() {
		if text, err := item.text(); err != nil {
			item.note("left out: %v", err)
		} else {
			from, at := splitPaths(text)
			p.allowFolder(item, from, at, plugins.Write)
		}
	}
	p.configure(rc["allowed_hosts"], rc["env_vars"], rc["allowed_secrets"])
	if limit := rc["memory_limit"]; limit.given() {
		var size plugins.Size
		text, err := limit.text()
		if err == nil {
			err = size.UnmarshalText([]byte(text))
		}
		p.limit(limit, plugins.Limits{Memory: size}, err)
	}
	for _, key := range []string{"skip_prompts", "skip_resources", "skip_resource_templates"} {
		if len(rc[key].list()) > 0 {
			rc[key].note("left out, so these will be served: halter has one list for tools, prompts and resources; add their names or URIs to plugins.%s.hide", p.Name)
		}
	}
	t.Plugins = append(t.Plugins, p)
}

// splitPaths reads host[:guest], which on Windows is host[;guest].
func splitPaths(text string) (from, at string) {
	separator := ":"
	if filepath.Separator == '\\' {
		separator = ";"
	}
	from, at, _ = strings.Cut(text, separator)
	return strings.TrimSpace(from), strings.TrimSpace(at)
}
