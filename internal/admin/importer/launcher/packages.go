package launcher

import (
	"cmp"
	"errors"
	"path"
	"strings"

	"github.com/halter/halter/internal/format/lazyregexp"
	"github.com/halter/halter/internal/message/hint"
)

var (
	npxFlags = grammar{
		switches: "-y --yes -q --quiet -s --silent --no --no-install --bun --prefer-offline --prefer-online --offline --ignore-existing --ignore-scripts --legacy-peer-deps --no-fund --no-audit --no-update-notifier -f --force",
		valued:   "-p --package --registry --cache --prefix --userconfig --loglevel --node-options",
	}
	uvxFlags = grammar{
		switches: "-q --quiet -v --verbose --refresh -n --no-cache -U --upgrade --isolated --native-tls --system-certs --offline --no-progress --reinstall --no-config --managed-python",
		valued: "--from --spec -w --with --with-requirements -p --python --env-file --index --index-url -i --default-index --extra-index-url --index-strategy --find-links -f --config-file " +
			"--prerelease --refresh-package --upgrade-package -P --directory --cache-dir --link-mode --python-preference --exclude-newer --pip-args -c --constraints",
	}

	npmSpec    = lazyregexp.New(`^((?:@\w[\w.-]*/)?\w[\w.-]*)(?:@([\w.^~*+<>=| -]+))?$`)
	pythonSpec = lazyregexp.New(`^(\w[\w.-]*)(\[[\w, -]+\])?\s*(?:(@|==|[<>~!]=?)\s*([\w.*+!,<>= -]+))?$`)

	pipIndexFlag = lazyregexp.New(`(?:^|\s)(--(?:extra-)?index(?:-url)?|--find-links|-i|-f)[=\s]*['"]?([^\s'"]+)`)

	errNoPackage    = errors.New("its command names no package")
	errNotPublished = hint.With(errors.New("its package comes from a repository, a URL or a folder, and not from a registry"), "name a published version in the file")
)

func (c *Command) npx(args []string) error {
	flags, rest, err := npxFlags.read(args)
	if err != nil || len(rest) == 0 {
		return cmp.Or(err, errNoPackage)
	}
	var spec string
	for _, f := range flags {
		switch {
		case strings.HasSuffix(f.name, "registry") || lists("--userconfig --globalconfig", f.name):
			c.Indexes = append(c.Indexes, f.name+"="+f.value)
		case f.name != "-p" && f.name != "--package":
			c.note("the launcher's flag %s is left out; halter reads npm's settings from .npmrc", shown(f.name))
		case spec != "":
			return errors.New("it installs several packages, and halter installs one")
		default:
			spec, c.Bin = f.value, rest[0]
		}
	}
	parts := npmSpec.FindStringSubmatch(strings.TrimSpace(cmp.Or(spec, rest[0])))
	if parts == nil {
		return errNotPublished
	}
	name, version := parts[1], parts[2]
	if c.Args = rest[1:]; len(c.Args) > 0 && c.Args[0] == "--" {
		c.Args = c.Args[1:]
	}
	switch name {
	case "@smithery/cli", "@composio/mcp", "@michaellatman/mcp-get":
		return hint.With(errors.New("it starts "+name+", which downloads the real server later"), "name that server's own package or URL in the file")
	case "tsx", "ts-node", "node", "dotenv-cli":
		return hint.With(errors.New("it runs a local program through "+name), "add the folder that holds the server's package.json")
	}
	if c.Bin == path.Base(name) {
		c.Bin = ""
	}
	return c.published("npm:", name, version)
}

// uvx reads the arguments of uvx and of pipx run.
func (c *Command) uvx(args []string) error {
	flags, rest, err := uvxFlags.read(args)
	if err != nil || len(rest) == 0 {
		return cmp.Or(err, errNoPackage)
	}
	var spec string
	for _, f := range flags {
		switch f.name {
		case "--from", "--spec":
			spec, c.Bin = f.value, strings.TrimSuffix(rest[0], ".exe")
		case "--env-file":
			c.EnvFiles = append(c.EnvFiles, f.value)
		case "-w", "--with", "--with-requirements":
			c.note("the launcher's flag %s is left out, so the server gets only the packages that it declares", f.name)
		case "--index", "--index-url", "-i", "--default-index", "--extra-index-url", "--find-links", "-f", "--config-file":
			c.Indexes = append(c.Indexes, f.name+"="+f.value)
		case "--pip-args":
			for _, parts := range pipIndexFlag.FindAllStringSubmatch(f.value, -1) {
				c.Indexes = append(c.Indexes, parts[1]+"="+parts[2])
			}
			fallthrough
		default:
			c.note("the launcher's flag %s is left out", shown(f.name))
		}
	}
	parts := pythonSpec.FindStringSubmatch(strings.TrimSpace(cmp.Or(spec, rest[0])))
	if parts == nil {
		return errNotPublished
	}
	name, extras, operator, version := parts[1], strings.ReplaceAll(parts[2], " ", ""), parts[3], parts[4]
	if version = strings.ReplaceAll(version, " ", ""); operator != "@" && (operator != "==" || strings.Contains(version, ",")) {
		version = operator + version // a range
	}
	if c.Args = rest[1:]; c.Bin == name {
		c.Bin = ""
	}
	return c.published("pypi:", name+extras, version)
}

// published sets the source to a package, or to the URL behind it if the package is only a bridge.
func (c *Command) published(prefix, name, version string) error {
	if bridges[name] != nil {
		return c.bridge(name, c.Args)
	}
	if c.Source = prefix + name; version != "" && version != "latest" {
		c.Source += "@" + version
	}
	return nil
}
