package audit

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/halter/halter/internal/format/plainjson"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/runtime/internal/egress"
)

// These bound the lists of a [Usage], and so the size of an audit record.
const (
	maxUses     = 64
	maxRequests = 256
	// maxHeld bounds a path, or each end of a command, until it is scrubbed. It is far above what is recorded, so that cutting
	// does not split a secret there.
	maxHeld = 16 << 10
)

// Usage collects what a call reached and what it was denied. The zero value is ready for concurrent use.
type Usage struct {
	// Detailed also collects requests and commands. It must be set before the first use.
	Detailed bool

	mu                    sync.Mutex
	hosts, paths, secrets []string
	revealed              []string
	denied                []error
	commands              []heldCommand
	requests              []store.Request
	moreRequests          int
	exitCode              *int
}

// A heldCommand is a command that is not scrubbed yet. A long one has lost some bytes from its middle.
type heldCommand struct {
	text    string
	dropped int
}

// NewUsage returns a usage that collects what a config wants recorded.
func NewUsage(c *config.Config) *Usage {
	return &Usage{Detailed: c.Audit.Record == config.RecordArguments}
}

func held(text string) string { return strings.Clone(text[:min(len(text), maxHeld)]) }

func (u *Usage) add(list *[]string, names ...string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, name := range names {
		switch {
		case len(*list) > maxUses || slices.Contains(*list, name):
		case len(*list) == maxUses:
			*list = append(*list, "...")
		default:
			*list = append(*list, name)
		}
	}
}

// AddPath notes a file or folder that was used.
func (u *Usage) AddPath(path string) { u.add(&u.paths, path) }

// AddUse notes a request or a connection, with the names of the secrets that it carried.
func (u *Usage) AddUse(use egress.Use) {
	host := use.Address()
	u.add(&u.hosts, host)
	if u.add(&u.secrets, use.Secrets...); !u.Detailed {
		return
	}
	request := store.Request{Method: held(cmp.Or(use.Method, "TCP")), Host: host, Path: held(use.Path), Times: 1}
	u.mu.Lock()
	defer u.mu.Unlock()
	switch i := slices.IndexFunc(u.requests, func(r store.Request) bool { r.Times = 1; return r == request }); {
	case i >= 0:
		u.requests[i].Times++
	case len(u.requests) < maxRequests:
		u.requests = append(u.requests, request)
	default:
		u.moreRequests++
	}
}

// AddCommand notes a program that a plugin runs.
func (u *Usage) AddCommand(argv []string) {
	if !u.Detailed {
		return
	}
	text := plainjson.Of(argv)
	command := heldCommand{text, max(0, len(text)-2*maxHeld)}
	if command.dropped > 0 {
		command.text = text[:maxHeld] + text[len(text)-maxHeld:]
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	switch {
	case len(u.commands) > maxUses || slices.Contains(u.commands, command):
	case len(u.commands) == maxUses:
		u.commands = append(u.commands, heldCommand{text: "..."})
	default:
		u.commands = append(u.commands, command)
	}
}

// SetExitCode notes how a command ended.
func (u *Usage) SetExitCode(code int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.exitCode = &code
}

// AddRevealed notes a secret whose true value was given to a plugin.
func (u *Usage) AddRevealed(secret string) {
	u.add(&u.secrets, secret)
	u.add(&u.revealed, secret)
}

// AddDenial notes a denial, unless one with the same text is already noted.
func (u *Usage) AddDenial(denial error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(u.denied) < maxUses && !slices.ContainsFunc(u.denied, func(known error) bool { return known.Error() == denial.Error() }) {
		u.denied = append(u.denied, denial)
	}
}

// Denials returns the denials so far.
func (u *Usage) Denials() []error {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.denied)
}

// AddTo copies the lists into a record, without the values of secrets.
func (u *Usage) AddTo(r *store.Record, scrubber *egress.Scrubber) {
	scrubbed := func(texts []string) (all []string) {
		for _, text := range texts {
			all = append(all, scrubber.String(text))
		}
		return all
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	r.Hosts, r.Paths, r.Secrets, r.Revealed = scrubbed(u.hosts), scrubbed(u.paths), scrubbed(u.secrets), scrubbed(u.revealed)
	r.ExitCode = u.exitCode
	for _, denial := range u.denied {
		r.Denials = append(r.Denials, scrubber.String(denial.Error()))
	}
}
