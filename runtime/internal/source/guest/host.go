package guest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tetratelabs/wazero/experimental/sys"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/halter/halter/internal/budget"
	"github.com/halter/halter/internal/format/memoryfile"
	"github.com/halter/halter/internal/message/beyondwasm"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/internal/telemetry"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/registry"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/egress"
	"github.com/halter/halter/runtime/internal/files"
	"github.com/halter/halter/runtime/internal/source"
	"github.com/halter/halter/runtime/internal/wasm"
	"github.com/halter/halter/runtime/internal/wasm/jsnative"
)

// A host is the [wasm.Host] of one call. Besides serving the guest, it remembers the causes of
// failure that a guest cannot see, so that the caller can be told of them.
type host struct {
	*source.Call
	span   telemetry.Span
	files  *files.Tree
	mounts map[string]sys.FS
	// revealed holds the true values that the plugin was granted, by name.
	revealed map[string]string
	// arguments are those of a tool's call, as JSON.
	arguments []byte

	// mountErr is why the granted files could not be opened.
	mountErr error
	// silentDenial is the last denial that the guest saw only as an errno or an empty value. It is added
	// to a failed result, and if alwaysReport is set, to a successful one too.
	silentDenial error
	alwaysReport bool
	refused      refusals
	// misplacedSecret is the last denial of a secret's place. It is reported even if the call succeeds, since many servers
	// give a failed request as an ordinary result.
	misplacedSecret atomic.Pointer[error]
	// unstored holds the changes to memories that failed, in a call that otherwise went well.
	unstored []error
	// notice is what the engine has to tell the caller, such as that a session's state was lost.
	notice string
	// unset lists the settings that the guest looked for and did not find.
	unset []string
}

// enter runs the guest for one call, and words what goes wrong.
func enter[T any](ctx context.Context, g guest, h *host, run func(wasm.Call) (T, error)) (out T, err error) {
	if p := h.Plugin; telemetry.Tracing() {
		_, h.span = telemetry.Start(ctx, "guest "+p.Name,
			trace.WithAttributes(attribute.String("halter.plugin.name", p.Name), attribute.String("halter.plugin.digest", p.Locked.Digest)))
	}
	call := wasm.Call{Session: h.Session, Host: h, Vars: h.Vars(), Meta: h.Client.Meta, Notice: func(text string) { h.notice = text }, Unset: h.noteUnset}
	if err = g.reveal(ctx, h, &call); err == nil {
		out, err = run(call)
	}
	if refused := h.refused.all(); len(refused) > 0 && !h.alwaysReport && !errors.Is(err, refused[len(refused)-1]) {
		h.silentDenial = refused[len(refused)-1]
	}
	if misplaced := h.misplacedSecret.Load(); misplaced != nil && !errors.Is(err, *misplaced) {
		h.silentDenial, h.alwaysReport = *misplaced, true
	}
	if callerr.EndSpan(h.span, err); err != nil {
		return out, h.explain(err)
	}
	h.unstored = h.Access.FinishFiles()
	return out, nil
}

// explain adds the plugin's name to an error, and the likely cause if the host knows one.
func (h *host) explain(err error) error {
	named := fmt.Errorf("%s: %w", h.Plugin.Name, err)
	because := func(cause error) error { return hint.With(fmt.Errorf("%w\n%w", named, cause), "%s", hint.Of(cause)) }
	switch denial := callerr.DenialIn(err); {
	case denial != nil:
		return denial
	case h.mountErr != nil:
		return h.mountErr
	case errors.Is(err, callerr.ErrTimeout), errors.Is(err, callerr.ErrMemory), errors.Is(err, callerr.ErrOutput), errors.Is(err, budget.ErrExhausted):
		return named // The limit is the cause, whatever was denied before.
	case h.Access.HomeFailure() != nil:
		return because(h.Access.HomeFailure())
	case h.outgrewWasm(err.Error()):
		return hint.With(named, "%s", h.sandboxAdvice())
	case missingSockets(err.Error()) != nil:
		return because(missingSockets(err.Error()))
	case h.silentDenial != nil:
		return because(h.silentDenial)
	case len(h.unsetBehind(err.Error())) > 0 && hint.Of(err) == "":
		return because(h.unsetSettings(h.unsetBehind(err.Error())))
	}
	return named
}

// annotate adds to a result what the host knows and the guest does not.
func (h *host) annotate(result *source.Result) {
	// Missing sockets come before a denial, since a resolver is also denied /etc/resolv.conf, and a grant would not help.
	var sockets error
	var said strings.Builder
	for _, part := range result.Content {
		if result.IsError && sockets == nil {
			sockets = missingSockets(part.Text)
		}
		if result.IsError && len(h.unset) > 0 {
			said.WriteString(part.Text + "\n")
		}
	}
	// If the volume was lost, the guest saw only an I/O error.
	if cause := cmp.Or(h.Access.VolumeFailure(), sockets, h.silentDenial); cause != nil && (result.IsError || h.alwaysReport) {
		result.AddText(hint.Text(cause))
	}
	// A server may swallow the error of a write, so this is added to a good result too.
	if full := h.Access.HomeFailure(); full != nil {
		result.AddText(hint.Text(full))
	}
	if slices.ContainsFunc(result.Content, func(part source.Content) bool { return h.outgrewWasm(part.Text) }) {
		result.AddText("hint: " + hint.Complete(h.sandboxAdvice()))
	} else if unset := h.unsetBehind(said.String()); result.IsError && len(unset) > 0 {
		result.AddText(hint.Text(h.unsetSettings(unset)))
	}
	for _, failure := range h.unstored {
		result.IsError = true
		result.AddText(hint.Text(failure))
	}
	if h.notice != "" {
		result.AddText(h.notice)
	}
}

// outgrewWasm reports whether the plugin is a server, and a failure's text says that it used a feature that Wasm lacks.
func (h *host) outgrewWasm(text string) bool {
	return h.Plugin.Package.Server != nil && beyondwasm.In(text)
}

func (h *host) sandboxAdvice() string {
	_, err := registry.ParseReference(h.Plugin.Source)
	return beyondwasm.AdviceFor(h.Plugin.Name, err == nil)
}

// noteUnset keeps a key that the guest did not find, unless the package declares it as a setting, which is then optional.
func (h *host) noteUnset(key string) {
	const most = 64
	if _, declared := h.Plugin.Package.Manifest.Settings[key]; !declared && len(h.unset) < most && !slices.Contains(h.unset, key) {
		h.unset = append(h.unset, key)
	}
}

// unsetBehind returns the unset settings that may have caused a failure. A server's libraries look for many variables
// that it does not need, so for a server these are only the variables that the failure's text names.
func (h *host) unsetBehind(failure string) []string {
	const most = 8
	unset := h.unset
	if h.Plugin.Package.Server != nil {
		unset = slices.DeleteFunc(slices.Clone(unset), func(name string) bool {
			named, _ := regexp.MatchString(`\b`+regexp.QuoteMeta(name)+`\b`, failure) // A name that is not UTF-8 matches nothing.
			return !named
		})
	}
	return unset[:min(len(unset), most)]
}

func (h *host) unsetSettings(unset []string) error {
	for _, asked := range h.Plugin.Package.Manifest.Request(h.Plugin.Values).Secrets {
		if slices.Contains(unset, asked.Name) {
			return hint.With(fmt.Errorf("%s asks for the secret %s", h.Plugin.Name, asked.Name),
				"halter grant %s --secret %s", h.Plugin.Name, printable.Word(asked.Name+"@"+strings.Join(asked.Hosts, ",")))
		}
	}
	secret, asSetting := "NAME", ""
	if len(h.Plugin.Package.Manifest.Settings) == 0 { // A package that declares its settings accepts no others.
		asSetting = "if it needs one, put it under plugins." + h.Plugin.Name + ".settings in halter.yaml; "
	}
	if len(unset) == 1 && plugins.CheckSecretName(unset[0]) == nil {
		secret = unset[0]
	}
	return hint.With(fmt.Errorf("%s read settings that are not set: %s", h.Plugin.Name, printable.Line(strings.Join(unset, ", "))),
		"%sfor a credential: halter grant %s --secret %s", asSetting, h.Plugin.Name, secret)
}

func (h *host) HTTP(ctx context.Context, request *http.Request) (*http.Response, error) {
	response, err := h.Access.HTTP(h.span.Into(ctx), request)
	if errors.Is(err, callerr.ErrDenied) || hint.Of(err) != "" {
		h.refused.add(err)
	}
	if denial, ok := errors.AsType[*egress.Denial](err); ok && len(denial.Misplaced) > 0 {
		h.misplacedSecret.Store(&err)
	}
	return response, err
}

func (h *host) Log(level slog.Level, text string) {
	h.Client.Log(h.span.Into(context.Background()), level, text)
}

func (h *host) Mount(at string) sys.FS {
	if h.mounts == nil {
		h.mounts = map[string]sys.FS{}
	}
	switch {
	case h.mounts[at] != nil:
	case at == jsnative.RootWithHome:
		h.mounts[at] = h.opened(h.Access.FilesAndHome()).WASI("/", h.useFile)
	default:
		if h.files == nil {
			h.files = h.opened(h.Access.Files())
		}
		h.mounts[at] = h.files.WASI(at, h.useFile)
	}
	return h.mounts[at]
}

// opened returns the tree, or an empty one if it could not be opened.
func (h *host) opened(tree *files.Tree, err error) *files.Tree {
	if err != nil {
		h.mountErr, h.silentDenial = err, err
		return files.NewTree()
	}
	return tree
}

func (h *host) useFile(use files.Access) {
	denial := h.Access.UseFile(use)
	d, ok := errors.AsType[*files.Denial](denial)
	if !ok || h.mountErr != nil {
		return
	}
	// Language runtimes probe for files such as /etc/localtime. Such a denial is reported only if the call fails.
	probe := d.Reason == files.NotGranted && !memoryfile.Within(d.Path, files.Workspace) && memoryfile.FolderOf(d.Path) == ""
	// JavaScript programs also look for files such as .env in the workspace, though the caller has not named them.
	if h.mounts[jsnative.RootWithHome] != nil && d.Reason == files.NotGranted && !d.Write {
		probe = probe || !bytes.Contains(h.arguments, []byte(path.Base(d.Path)))
	}
	if !probe || !h.alwaysReport {
		h.silentDenial, h.alwaysReport = denial, !probe
	}
}
