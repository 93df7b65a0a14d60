package config

import (
	"strings"
	"testing"
	"time"
)

func TestABadTriggerIsAnErrorWithItsLine(t *testing.T) {
	for keys, want := range map[string]string{
		`schedule: "0 25 * * *"`:                         "is not a schedule",
		`schedule: "0 3 * *"`:                            "five fields",
		`schedule: "0 3 30 2 *"`:                         "no day",
		`schedule: "@every 1h"`:                          "interval",
		`schedule: "TZ=UTC"`:                             "five fields",
		`schedule: ", * * * * *"`:                        "a comma needs a value",
		`schedule: "0 , * * *"`:                          "a comma needs a value",
		"runs: 0\n    secret: KEY":                       "at least 1",
		"runs: -1\n    secret: KEY":                      "at least 1",
		"when:\n    secret: KEY":                         "is blank",
		"when: ''\n    secret: KEY":                      "is blank",
		"when: ' '\n    secret: KEY":                     "does not compile",
		`schedule: " "`:                                  "five fields",
		"timezone: Mars/Olympus\n    schedule: '@daily'": "not a time zone",
		"when: 'true'\n    schedule: '@daily'":           "only a webhook",
		"when: 'payload.a =='\n    secret: KEY":          "does not compile",
		"when: 'paylod.a'\n    secret: KEY":              "undeclared reference",
		"secret: pasted-value":                           "not the name of a secret",
		"roles: [membr]\n    secret: KEY":                "no role",
	} {
		_, err := parse("halter.yaml", []byte("triggers:\n  job:\n    task: Look.\n    user: ci\n    "+keys+"\n"))
		if err == nil || !strings.HasPrefix(err.Error(), "halter.yaml:5") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", keys, err)
		}
	}
	for text, want := range map[string]string{
		"triggers: {a: {task: x, user: ci}}":                                                       "exactly one",
		"triggers: {a: {secret: K, task: x}}":                                                      "a task and a user",
		"triggers: {a: {secret: K, task: x, user: ci, roles: [service]}}":                          "may have 0 runs",
		"roles: {service: {delegate: [member], daily: {tokens: 1}}}":                               "only starts runs for other users",
		"model: {provider: openai, name: m}\nprices: {m: {}}\nroles: {member: {daily: {cost: 5}}}": "no price above 0",
		"prices: {m: {input: 1}}":                                                                  "both input and output",
		"prices: {m: {input: -1, output: 1}}":                                                      "from 0",
		"model: {provider: openai, name: m}\nroles: {member: {daily: {cost: 1}}}":                  "has no price",
	} {
		if _, err := parse("halter.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestAScheduleIsReadInItsTimeZone(t *testing.T) {
	for zone, want := range map[string]string{"": "03:00", "Europe/Paris": "01:00"} {
		times, err := Trigger{Schedule: "0 3 * * MON-FRI", Timezone: zone}.Times()
		if err != nil {
			t.Fatal(err)
		} else if got := times.Next(time.Date(2030, time.July, 6, 0, 0, 0, 0, time.UTC)).UTC().Format("Mon 15:04"); got != "Mon "+want {
			t.Errorf("in %q: %s", zone, got)
		}
	}
}
