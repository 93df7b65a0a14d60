package audit

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/runtime/internal/egress"
)

// The longest texts in a record, in bytes.
const (
	maxError   = 1 << 10
	maxCommand = 1 << 10
	maxPath    = 256
	maxEntry   = 4 << 10
)

// withheld stands for a text from which the stored secrets could not be removed.
const withheld = "[not recorded, since the stored secrets could not be read]"

// A Call is what is known of a call, with any secrets still in it.
type Call struct {
	// Config has the settings that are in force, and Scrubber knows the secrets that this process has used.
	Config   *config.Config
	Scrubber *egress.Scrubber
	Used     *Usage
	// Arguments is nil for what a sandbox does between calls.
	Arguments json.RawMessage
	// Err is halter's reason for a failure. Without one, Reply is the text of the result that reported the failure.
	Err   error
	Reply string
}

// Describe completes the record of a call, which already has its outcome. It reads the database only if arguments are
// recorded or the call failed. It reports false if it had to leave text out.
func (c *Credentials) Describe(ctx context.Context, r *store.Record, call Call) bool {
	call.Used.AddTo(r, call.Scrubber)
	detailed := call.Config.Audit.Record == config.RecordArguments
	failed := r.Outcome != store.OK && r.Outcome != store.Started
	if !detailed && !failed {
		return true
	}
	stored := c.cleanerFor(ctx, call.Config.Secrets, secrets.Owner{Tenant: r.Tenant, User: r.User})
	clean := func(text string, limit int) string {
		if stored == nil && text != "" {
			return withheld
		}
		return cleaner{call.Scrubber}.text(stored.scrub(text), limit)
	}
	if failed {
		if r.Error = clean(call.reason(r), 4*maxError); !detailed {
			r.Error = withoutArguments(r.Error, call.Arguments)
		}
		r.Error = cleaner{}.text(r.Error, maxError)
	}
	if stored != nil {
		for _, list := range [][]string{r.Hosts, r.Paths, r.Denials} {
			for i := range list {
				list[i] = clean(list[i], maxEntry)
			}
		}
	}
	if !detailed {
		return true
	}
	// Arguments and commands do not go through call.Scrubber, since it knows values that other users chose.
	call.Used.addDetails(r, stored, clean)
	if stored == nil {
		r.Arguments = json.RawMessage(`"` + withheld + `"`)
	} else if len(call.Arguments) > 0 {
		r.Arguments = stored.arguments(call.Arguments)
	}
	return stored != nil
}

// reason says why a call failed. It leaves out a command's output, since the trail holds no results.
func (call Call) reason(r *store.Record) string {
	switch reply := strings.TrimSpace(call.Reply); {
	case r.Outcome == store.Cancelled:
		return "the call was cancelled"
	case call.Err != nil:
		return call.Err.Error()
	case r.Outcome == store.TimedOut:
		return "the call ran out of time"
	case r.ExitCode != nil && *r.ExitCode != 0:
		return fmt.Sprintf("the command ended with exit code %d", *r.ExitCode)
	case len(r.Denials) > 0 && (r.ExitCode != nil || reply == ""):
		return r.Denials[0]
	case r.Tool == "Bash": // halter's own note follows the output.
		return reply[strings.LastIndex(reply, "\n")+1:]
	default:
		return cmp.Or(reply, "the tool reported a failure, and gave no reason")
	}
}

// addDetails copies the commands and requests into a record.
func (u *Usage) addDetails(r *store.Record, stored cleaner, clean func(text string, limit int) string) {
	u.mu.Lock()
	commands := slices.Clone(u.commands)
	r.Requests, r.MoreRequests = slices.Clone(u.requests), u.moreRequests
	u.mu.Unlock()
	for _, command := range commands {
		text := withheld
		if stored != nil {
			text = stored.ends(command.text, maxCommand, command.dropped)
		}
		r.Commands = append(r.Commands, text)
	}
	for i := range r.Requests {
		request := &r.Requests[i]
		request.Method, request.Host, request.Path = clean(request.Method, 32), clean(request.Host, maxEntry), clean(request.Path, maxPath)
	}
}
