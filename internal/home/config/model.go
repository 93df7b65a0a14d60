package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/halter/halter/internal/format/yamlfile"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/suggest"
	"github.com/halter/halter/internal/network/securehttp"
	"github.com/halter/halter/plugins"
)

// Model describes the model that runs use.
type Model struct {
	// Provider is anthropic, or openai for any API that is compatible with theirs.
	Provider string `json:"provider,omitempty"`
	// API is the wire format of the provider openai: responses, or chat for Chat Completions.
	API     string `json:"api,omitempty"`
	Name    string `json:"name,omitempty"`
	BaseURL string `json:"base_url,omitempty"`
	// Secret is the name of the secret that holds the API key.
	Secret string `json:"secret,omitempty"`
	// Context is how many tokens fit in a conversation, and MaxTokens how many fit in one reply.
	Context   int `json:"context,omitempty"`
	MaxTokens int `json:"max_tokens,omitempty"`
	// Reasoning is one of [ReasoningLevels]. By default the server decides how much the model thinks.
	Reasoning string `json:"reasoning,omitempty"`
	// Headers are added to each request. In a value, {NAME} stands for a secret.
	Headers map[string]string `json:"headers,omitempty"`
}

// ReasoningLevels are the values of [Model.Reasoning].
var ReasoningLevels = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}

const maxModelHeaders = 32

var publicAPIs = map[string]string{"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com/v1"}

// WithDefaults fills in what is left out.
func (m Model) WithDefaults() Model {
	m.BaseURL, m.Context = cmp.Or(m.BaseURL, publicAPIs[m.Provider]), cmp.Or(m.Context, 128_000)
	m.MaxTokens = cmp.Or(m.MaxTokens, min(32_000, m.Context/4)) // a model's reasoning counts toward it
	if m.Provider == "openai" && m.API == "" {
		m.API = "chat"
		// OpenAI's regional addresses are subdomains, such as eu.api.openai.com.
		if address, err := url.Parse(m.BaseURL); err == nil && strings.HasSuffix("."+strings.ToLower(address.Hostname()), ".api.openai.com") {
			m.API = "responses"
		}
	}
	return m
}

// Secrets returns the names of the secrets that a request needs: the key, and those in the headers.
func (m Model) Secrets() (names []string) {
	if m.Secret != "" {
		names = append(names, m.Secret)
	}
	for _, header := range slices.Sorted(maps.Keys(m.Headers)) {
		names = append(names, plugins.VariablesIn(m.Headers[header])...)
	}
	return names
}

func (m Model) check() error {
	if reflect.ValueOf(m).IsZero() {
		return nil
	}
	m = m.WithDefaults()
	address, err := url.Parse(m.BaseURL)
	switch {
	case m.Provider == "":
		return hint.With(errors.New("provider is missing"), "add provider: anthropic, or provider: openai for any compatible API")
	case publicAPIs[m.Provider] == "":
		next := suggest.Or(m.Provider, []string{"anthropic", "openai"}, "for LiteLLM, vLLM, Ollama or llama.cpp, use openai with base_url")
		return yamlfile.At(hint.With(fmt.Errorf("%.40q is neither anthropic nor openai", m.Provider), "%s", next), "provider")
	case m.Name == "":
		return hint.With(errors.New("name is missing"), "add the model's name, as its provider has it")
	case m.Provider == "anthropic" && m.API != "":
		return yamlfile.At(hint.With(errors.New("the provider anthropic has only one API"), "remove api"), "api")
	case m.Provider == "openai" && m.API != "responses" && m.API != "chat":
		return yamlfile.At(fmt.Errorf("%.40q is neither responses nor chat", m.API), "api")
	case m.Reasoning != "" && !slices.Contains(ReasoningLevels, m.Reasoning):
		next := suggest.Or(m.Reasoning, ReasoningLevels, "use one of "+strings.Join(ReasoningLevels, ", "))
		return yamlfile.At(hint.With(fmt.Errorf("%.40q is not a level of reasoning", m.Reasoning), "%s", next), "reasoning")
	case m.Provider == "anthropic" && m.Reasoning == "minimal":
		return yamlfile.At(hint.With(errors.New("the provider anthropic does not have the level minimal"), "use low"), "reasoning")
	case m.Context < 1000:
		return yamlfile.At(errors.New("it must be at least 1000 tokens"), "context")
	case m.MaxTokens < 1 || m.MaxTokens > m.Context/2:
		return yamlfile.At(fmt.Errorf("it must be from 1 to half of context, which is %d", m.Context), "max_tokens")
	case m.Secret != "" && plugins.CheckSecretName(m.Secret) != nil:
		// The value may be the API key itself, so the message does not quote it.
		return yamlfile.At(hint.With(errors.New("it is not the name of a secret"), "write MODEL_KEY here, and then store the key with `halter secret set MODEL_KEY`"), "secret")
	case len(m.Secrets()) == 0 && err == nil && address.Scheme == "http":
		address.Scheme = "https" // with no key to protect, plain HTTP may go anywhere
		m.BaseURL = address.String()
	}
	_, err = securehttp.ParseURL(m.BaseURL)
	return cmp.Or(yamlfile.At(m.checkHeaders(), "headers"), yamlfile.At(err, "base_url"))
}

func (m Model) checkHeaders() error {
	if len(m.Headers) > maxModelHeaders {
		return fmt.Errorf("a model may have up to %d headers", maxModelHeaders)
	}
	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(m.Headers)) {
		value, lower := m.Headers[name], strings.ToLower(name)
		err := plugins.CheckHeader(name, value)
		switch {
		case err != nil:
		case seen[lower]:
			err = fmt.Errorf("the header %s is given twice", name)
		case strings.Contains(value, "${"):
			err = hint.With(errors.New("halter does not read variables of the environment here"), "write {NAME}, without $, for the secret NAME")
		case (strings.HasSuffix(lower, "authorization") || strings.HasSuffix(lower, "api-key")) && len(plugins.VariablesIn(value)) == 0:
			err = hint.With(errors.New("it seems to hold a key"), "write \"{NAME}\" in place of the key, and store the key as the secret NAME")
		}
		if seen[lower] = true; err != nil {
			return yamlfile.At(err, "%s", name)
		}
	}
	return nil
}

// A Budget bounds what a run may use for one message. Time spent waiting for a person does not count.
type Budget struct {
	Turns  int64            `json:"turns,omitempty"`
	Tokens int64            `json:"tokens,omitempty"`
	Time   plugins.Duration `json:"time,omitempty"`
}

// Or returns b with its unset fields taken from other.
func (b Budget) Or(other Budget) Budget {
	return Budget{cmp.Or(b.Turns, other.Turns), cmp.Or(b.Tokens, other.Tokens), cmp.Or(b.Time, other.Time)}
}

// Check refuses a negative amount.
func (b Budget) Check() error {
	if b.Turns < 0 || b.Tokens < 0 || b.Time < 0 {
		return errors.New("a budget cannot be negative")
	}
	return nil
}

// Runs holds the settings of runs.
type Runs struct {
	Budget Budget `json:"budget,omitzero"`
	// Keep is how long a run is kept after it ends; the default is for ever. KeepWorkspace is how long a workspace that
	// was made for the run is kept.
	Keep          plugins.Duration `json:"keep,omitempty"`
	KeepWorkspace plugins.Duration `json:"keep_workspace,omitempty"`
}

// WithDefaults fills in what is left out.
func (r Runs) WithDefaults() Runs {
	r.Budget = r.Budget.Or(Budget{Turns: 1000, Tokens: 100_000_000, Time: plugins.Duration(24 * time.Hour)})
	r.KeepWorkspace = cmp.Or(r.KeepWorkspace, plugins.Duration(7*24*time.Hour))
	return r
}

func (r Runs) check() error {
	return cmp.Or(yamlfile.At(r.Budget.Check(), "budget"), checkKeep(r.Keep))
}
