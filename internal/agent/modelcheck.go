package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/halter/halter/internal/agent/model"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/message/hint"
)

// CheckSecrets reports why a run could not use the model's key, or a secret in its headers. all holds every secret of
// the home, because each user may have a key of their own. Nothing is sent to the model.
func CheckSecrets(ctx context.Context, m config.Model, all []*secrets.Secret) error {
	m = m.WithDefaults()
	for _, name := range m.Secrets() {
		named := slices.DeleteFunc(slices.Clone(all), func(secret *secrets.Secret) bool { return secret.Name != name })
		if len(named) == 0 {
			return checkBinding(m, name, nil, secrets.Owner{})
		}
		for _, secret := range named {
			if err := checkBinding(m, name, secret, secret.Owner); err != nil {
				return err
			}
			if _, err := secret.Token(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// The limits of the request that [TryModel] makes. A model needs room to think even about so little.
const (
	trialTokens = 2048
	trialTime   = time.Minute
)

// A DoubtError is the result of a trial that proved neither that runs work nor that they fail.
type DoubtError struct{ error }

func (e DoubtError) Unwrap() error { return e.error }

// TryModel sends the model one small request with the secrets of user, and checks that the model calls a tool.
func TryModel(ctx context.Context, home config.Home, c *config.Config, vault *secrets.Vault, user secrets.Owner) (model.Usage, error) {
	client, err := newModelClient(home, c)
	if err != nil {
		return model.Usage{}, err
	}
	defer client.CloseIdleConnections()
	options := modelOptions(c, vault, user, client)
	options.NoRetries = true
	m, err := model.New(options)
	if err != nil {
		return model.Usage{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, trialTime)
	defer cancel()
	reply, err := m.Reply(ctx, model.Request{
		Messages:  []model.Message{fromUser("Call the tool echo with the text hello.")},
		Tools:     []model.Tool{{Name: "echo", Description: "Repeats a text.", Schema: []byte(`{"type":"object","properties":{"text":{"type":"string"}},"required":["text"]}`)}},
		MaxTokens: min(trialTokens, c.Model.WithDefaults().MaxTokens), Reasoning: c.Model.Reasoning,
	}, nil)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return model.Usage{}, DoubtError{hint.With(fmt.Errorf("it did not answer within %v", trialTime), "if its server is still loading it, try again later")}
	case errors.As(err, new(model.OutageError)):
		return model.Usage{}, DoubtError{err}
	case err != nil:
		return model.Usage{}, err
	case !slices.ContainsFunc(reply.Parts, func(p model.Part) bool { return p.Type == model.Call && p.Name == "echo" }):
		return reply.Usage, DoubtError{hint.With(errors.New("it answered, but did not call the tool that it was asked to call"),
			"choose a model that can call tools, and check that its server has calls of tools turned on")}
	}
	return reply.Usage, nil
}
