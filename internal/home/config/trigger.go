package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // The machine may have no zone files.

	"cel.dev/cel-go/cel"
	"github.com/robfig/cron/v3"

	"github.com/halter/halter/internal/format/condition"
	"github.com/halter/halter/internal/format/yamlfile"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
)

// maxTask bounds a trigger's task, in bytes.
const maxTask = 64 << 10

// A Trigger starts runs on a server. It has either a Schedule, or the Secret of a webhook.
type Trigger struct {
	// Schedule is a cron expression, which is read in Timezone.
	Schedule string `json:"schedule,omitempty"`
	Timezone string `json:"timezone,omitempty"`
	// Secret names the secret that the webhook's deliveries are signed with. When is a CEL condition on a delivery.
	Secret string `json:"secret,omitempty"`
	When   string `json:"when,omitempty" zero:"the condition is blank"`

	Task   string   `json:"task"`
	User   string   `json:"user"`
	Tenant string   `json:"tenant,omitempty"`
	Roles  []string `json:"roles,omitempty"`
	Budget Budget   `json:"budget,omitzero"`
	// Runs is how many unfinished runs the trigger may have.
	Runs int `json:"runs,omitempty" zero:"it must be at least 1"`
}

// WithDefaults fills in what is left out.
func (t Trigger) WithDefaults() Trigger {
	if t.Schedule != "" {
		t.Timezone = cmp.Or(t.Timezone, "UTC")
	}
	if len(t.Roles) == 0 {
		t.Roles = []string{Member}
	}
	t.Tenant, t.Runs = cmp.Or(t.Tenant, "default"), cmp.Or(t.Runs, 1)
	return t
}

// Cron returns the schedule with its time zone, and with a field for seconds.
func (t Trigger) Cron() string {
	fields := strings.Fields(t.Schedule)
	if len(fields) == 5 {
		fields = append([]string{"0"}, fields...)
	}
	return "CRON_TZ=" + t.WithDefaults().Timezone + " " + strings.Join(fields, " ")
}

// Times returns the parsed schedule.
func (t Trigger) Times() (cron.Schedule, error) {
	return cron.NewParser(cron.Second | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor).Parse(t.Cron())
}

// Repeats reports whether the schedule names certain hours, and its zone's clocks show this time for the second time
// because they have gone back.
func (t Trigger) Repeats(at time.Time) bool {
	const everyHour = 1<<24 - 1
	times, _ := t.Times()
	spec, ok := times.(*cron.SpecSchedule)
	if !ok || spec.Hour&everyHour == everyHour {
		return false
	}
	at = at.In(spec.Location)
	changed, _ := at.ZoneBounds()
	_, offset := at.Zone()
	_, before := changed.Add(-time.Second).Zone()
	return !changed.IsZero() && at.Sub(changed) < time.Duration(before-offset)*time.Second
}

var compileFilter = condition.Compiler(cel.Variable("payload", cel.MapType(cel.StringType, cel.DynType)), cel.Variable("event", cel.StringType))

// Filter returns the compiled When. Its variables are payload and event.
func (t Trigger) Filter() (*condition.Condition, error) { return compileFilter(cmp.Or(t.When, "true")) }

func (c *Config) checkTrigger(t Trigger, name string) error {
	switch t = t.WithDefaults(); {
	case plugins.CheckName(name) != nil:
		return hint.With(fmt.Errorf("%.60q cannot name a trigger", name), "use up to 40 letters, digits, - and _")
	case (t.Schedule == "") == (t.Secret == ""):
		return hint.With(errors.New("it needs exactly one of schedule and secret"), `write schedule: "0 3 * * *", or secret: HOOK_KEY for a webhook`)
	case strings.TrimSpace(t.Task) == "" || t.User == "":
		return hint.With(errors.New("it needs a task and a user"), "say what its runs are to do, and whose they are, as in user: ci")
	case len(t.Task) > maxTask:
		return yamlfile.At(fmt.Errorf("it is longer than the limit of %d KiB", maxTask>>10), "task")
	case t.Runs < 0:
		return yamlfile.At(errors.New("it must be at least 1"), "runs")
	}
	kind := t.checkWebhook
	if t.Schedule != "" {
		kind = t.checkSchedule
	}
	err := cmp.Or(
		kind(), yamlfile.At(CheckIdentity(t.User), "user"), yamlfile.At(CheckIdentity(t.Tenant), "tenant"),
		yamlfile.CheckList("roles", t.Roles, c.checkRoleExists), yamlfile.At(t.Budget.Check(), "budget"),
	)
	if most := c.Rights(t.Roles).Runs; err == nil && most < t.Runs {
		return hint.With(fmt.Errorf("the role %s may have %d runs, and the trigger needs %d", strings.Join(t.Roles, ", "), most, t.Runs), "set runs: %d for the role", t.Runs)
	}
	return err
}

func (t Trigger) checkSchedule() error {
	const form = `give minute, hour, day, month and weekday, as in "0 3 * * *"; Sunday is 0 or SUN`
	if t.When != "" {
		return yamlfile.At(errors.New("only a webhook has a condition"), "when")
	} else if _, err := time.LoadLocation(t.Timezone); err != nil || t.Timezone == "Local" {
		return yamlfile.At(hint.With(fmt.Errorf("%.60q is not a time zone", t.Timezone), "give a name such as Europe/Paris"), "timezone")
	}
	times, err := t.Times()
	switch fields := len(strings.Fields(t.Schedule)); {
	case fields != 5 && fields != 6 && !strings.HasPrefix(t.Schedule, "@"):
		err = errors.New("it does not have five fields")
	case strings.Contains(t.Schedule, "@every"):
		err = errors.New("an interval names no times that replicas could agree on")
	case slices.ContainsFunc(strings.Fields(t.Schedule), hasStrayComma): // the parser accepts a field that matches nothing
		err = errors.New("a comma needs a value on each side")
	case err == nil && times.Next(time.Now()).IsZero():
		err = errors.New("it names no day in the next five years")
	case err == nil:
		return nil
	}
	return yamlfile.At(hint.With(fmt.Errorf("%.60q is not a schedule: %.200s", t.Schedule, err.Error()), form), "schedule")
}

func hasStrayComma(field string) bool { return slices.Contains(strings.Split(field, ","), "") }

func (t Trigger) checkWebhook() error {
	switch {
	case plugins.CheckSecretName(t.Secret) != nil: // The error must not repeat a pasted value.
		return yamlfile.At(hint.With(errors.New("it is not the name of a secret"), "store the key as a secret, and give its name here, such as HOOK_KEY"), "secret")
	case t.Timezone != "":
		return yamlfile.At(errors.New("only a schedule has a time zone"), "timezone")
	case len(t.When) > maxCondition:
		return yamlfile.At(fmt.Errorf("it is longer than the limit of %d KiB", maxCondition>>10), "when")
	}
	_, err := t.Filter()
	return yamlfile.At(err, "when")
}
