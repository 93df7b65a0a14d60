package config

import (
	"strings"
	"testing"

	"github.com/halter/halter/internal/message/hint"
)

func TestOnlyOpenAIsOwnAddressDefaultsToResponses(t *testing.T) {
	for address, want := range map[string]string{
		"": "responses", "https://API.openai.com/v1/": "responses", "https://eu.api.openai.com/v1": "responses",
		"https://api.openai.com.example/v1": "chat", "http://127.0.0.1:11434/v1": "chat",
	} {
		if got := (Model{Provider: "openai", BaseURL: address}).WithDefaults().API; got != want {
			t.Errorf("%q: got %s, want %s", address, got, want)
		}
	}
}

func TestMistakesInAModel(t *testing.T) {
	for want, m := range map[string]Model{
		"only one API":       {Provider: "anthropic", API: "chat"},
		"neither responses":  {Provider: "openai", API: "completions"},
		"did you mean high?": {Provider: "openai", Reasoning: "hihg"},
		"use low":            {Provider: "anthropic", Reasoning: "minimal"},
		"one line":           {Provider: "openai", Headers: map[string]string{"X-Team": "a\r\nX-Other: b"}},
		"itself":             {Provider: "openai", Headers: map[string]string{"Host": "a"}},
		"twice":              {Provider: "openai", Headers: map[string]string{"X-Team": "a", "x-team": "b"}},
		"without $":          {Provider: "openai", Headers: map[string]string{"X-Team": "${TEAM}"}},
		"hold a key":         {Provider: "openai", Headers: map[string]string{"api-key": "pasted"}},
		"without encryption": {Provider: "openai", BaseURL: "http://models.example/v1", Headers: map[string]string{"X-Gate": "{PASS}"}},
	} {
		m.Name = "m"
		if err := m.check(); err == nil || !strings.Contains(hint.Text(err), want) || strings.Contains(hint.Text(err), "pasted") {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
