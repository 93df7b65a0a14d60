package main

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/halter/halter/sdk/sdktest"
)

var spellings = map[string]string{
	"Tue, 1 Jul 2003 10:52:37 +0200":           "2003-07-01T10:52:37+02:00",
	"Tue, 1 Jul 2003 10:52:37 -0700 (PDT)":     "2003-07-01T10:52:37-07:00",
	"Sunday, 06-Nov-94 08:49:37 GMT":           "1994-11-06T08:49:37Z",
	"Mon Jan  2 15:04:05 PST 2006":             "2006-01-02T15:04:05-08:00",
	"Thu Apr 7 15:13:13 2005 -0700":            "2005-04-07T15:13:13-07:00",
	"Tue Jul 01 2003 10:52:37 GMT+0200 (CEST)": "2003-07-01T10:52:37+02:00",
	"2024-05-06 07:08:09.5 +0800 CST":          "2024-05-06T07:08:09.5+08:00",
	"2024-05-06 07:08:09,123":                  "2024-05-06T07:08:09.123+02:00",
	"[10/Oct/2000:13:55:36 -0700]":             "2000-10-10T13:55:36-07:00",
	"2026-03-29t14:30:00.250z":                 "2026-03-29T14:30:00.25Z",
	"2026-03-29T14:30-05:00":                   "2026-03-29T14:30:00-05:00",
	"20260329T143000Z":                         "2026-03-29T14:30:00Z",
	"20260129":                                 "2026-01-29T00:00:00+01:00",
	"March 1st, 2026 at 2:30 pm":               "2026-03-01T14:30:00+01:00",
	"22nd August 2026 12 AM Asia/Tokyo":        "2026-08-22T00:00:00+09:00",
	"31.12.2026":                               "2026-12-31T00:00:00+01:00",
	"12/31/2026":                               "2026-12-31T00:00:00+01:00",
	"31/12/2026":                               "2026-12-31T00:00:00+01:00",
	"1057049557":                               "2003-07-01T10:52:37+02:00",
	"1057049557250":                            "2003-07-01T10:52:37.25+02:00",
	"1057049557000000001":                      "2003-07-01T10:52:37.000000001+02:00",
	"@-1.5":                                    "1970-01-01T00:59:58.5+01:00",
	"9am":                                      "2026-06-15T09:00:00+02:00",
	"9am EST":                                  "2026-06-14T09:00:00-05:00",
	"tomorrow 14:30":                           "2026-06-16T14:30:00+02:00",
}

func TestTimesAsPeopleAndProgramsWriteThem(t *testing.T) {
	paris, _ := time.LoadLocation("Europe/Paris")
	for text, want := range spellings {
		got, _, err := readTime(text, time.Date(2026, 6, 15, 1, 0, 0, 0, paris))
		if err != nil || got.Format(time.RFC3339Nano) != want {
			t.Errorf("%q gave %s, %v; want %s", text, got.Format(time.RFC3339Nano), err, want)
		}
	}
}

func FuzzReadTime(f *testing.F) {
	for text := range spellings {
		f.Add(text)
	}
	now := time.Unix(1e9, 0).UTC()
	f.Fuzz(func(t *testing.T, text string) {
		first, _, err := readTime(text, now)
		if err != nil || first.Year() < 0 || first.Year() > 9999 || offset(first)%60 != 0 || max(offset(first), -offset(first)) > 24*3600 {
			return
		}
		if again, _, err := readTime(first.Format(time.RFC3339Nano), now); err != nil || !again.Equal(first) {
			t.Errorf("%q gave %s, which reads as %s, %v", text, first, again, err)
		}
	})
}

func TestTools(t *testing.T) {
	host := sdktest.NewHost(t)
	host.Settings["timezone"] = "America/New_York"
	for _, c := range []struct{ tool, arguments, want string }{
		{"parse", `{"time": "2021-01-03"}`, `"weekday":"Sunday","week":"2020-W53","unix":1609650000`},
		{"parse", `{"time": "2026-03-08 02:30"}`, `skip 02:30 that day, so it is read as 03:30`},
		{"parse", `{"time": "2026-11-01 01:30"}`, `the second is 2026-11-01T01:30:00-05:00`},
		{"parse", `{"time": "2026-10-25 02:30", "timezone": "paris"}`, `"time":"2026-10-25T02:30:00+02:00","timezone":"Europe/Paris"`},
		{"convert", `{"time": "2026-03-20 09:00", "to": "europe/london"}`, `"time":"2026-03-20T13:00:00Z"`},
		{"convert", `{"time": "2026-04-20 09:00", "to": "Europe/London"}`, `"time":"2026-04-20T14:00:00+01:00"`},
		{"convert", `{"time": "2026-01-01 00:00", "from": "UTC-3", "to": "Asia/Kathmandu"}`, `"hours_ahead":8.75`},
		{"add", `{"time": "2024-01-31", "months": 1}`, `2024-02-29T00:00:00-05:00`},
		{"add", `{"time": "2026-03-07 12:00", "days": 1}`, `2026-03-08T12:00:00-04:00`},
		{"add", `{"time": "2026-03-07 12:00", "hours": 24}`, `2026-03-08T13:00:00-04:00`},
		{"add", `{"time": "2026-11-01T01:30:00-05:00", "minutes": -1, "timezone": "New York"}`, `2026-11-01T01:29:00-05:00`},
		{"diff", `{"from": "2026-03-07", "to": "2026-03-09"}`, `"calendar":"2 days","total_days":2,"total_hours":47,`},
		{"diff", `{"from": "2025-03-01 01:01", "to": "2024-01-31"}`, `"calendar":"1 year, 1 month, 1 day, 1 hour, 1 minute earlier","total_days":-395.0424`},
		{"diff", `{"from": "1600-01-01", "to": "2000-01-01", "timezone": "UTC"}`, `"calendar":"400 years","total_days":146097,`},
	} {
		if got := host.Call(c.tool, c.arguments); got.IsError || !strings.Contains(got.Text, c.want) {
			t.Errorf("%s %s gave %s, want %s", c.tool, c.arguments, got.Text, c.want)
		}
	}

	before := time.Now().Unix()
	var got moment
	if err := json.Unmarshal(host.Call("now", `{}`).Structured, &got); err != nil || got.Unix < before || got.Unix > time.Now().Unix() || got.Timezone != "America/New_York" {
		t.Errorf("now gave %+v, %v", got, err)
	}
}

func TestWhatCannotBeKnownIsNotGuessed(t *testing.T) {
	host := sdktest.NewHost(t)
	for arguments, want := range map[string]string{
		`{"time": "03/04/2026"}`:               "2026-03-04 or 2026-04-03",
		`{"time": "2026-02-30"}`:               "is no date",
		`{"time": "2026"}`:                     "is no date",
		`{"time": "Friday 9am"}`:               "is no date",
		`{"time": "2026-02-03 10:00 IST"}`:     "is no date",
		`{"time": "25:00"}`:                    "is no time of day",
		`{"time": ""}`:                         "neither a date nor",
		`{"time": "now", "timezone": "Mars"}`:  "use an IANA name",
		`{"time": "now", "timezone": "Local"}`: "use an IANA name",
	} {
		if got := host.Call("parse", arguments); !got.IsError || !strings.Contains(got.Text, want) {
			t.Errorf("%s gave %s, want %q", arguments, got.Text, want)
		}
	}
}
