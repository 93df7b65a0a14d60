package trigger

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"
)

// A Status describes a trigger and what it has under way.
type Status struct {
	Name   string   `json:"name"`
	Tenant string   `json:"tenant"`
	User   string   `json:"user"`
	Roles  []string `json:"roles"`
	// A schedule has Schedule, Timezone and Next. A webhook has Path.
	Schedule string    `json:"schedule,omitempty"`
	Timezone string    `json:"timezone,omitempty"`
	Next     time.Time `json:"next,omitzero"`
	Path     string    `json:"path,omitempty"`
	// Last is when the trigger last fired, and LastRun the id of that firing's run, once it has started.
	Last    time.Time `json:"last,omitzero"`
	LastRun string    `json:"last_run,omitempty"`
	// Active counts the unfinished runs, of at most Runs. Waiting counts the firings that have no run yet.
	Runs    int `json:"runs"`
	Active  int `json:"active"`
	Waiting int `json:"waiting"`
	// Problem says why a firing cannot start its run.
	Problem string `json:"problem,omitempty"`
	// MissingSecret names the webhook's secret if that is not set. Every delivery is then refused.
	MissingSecret string `json:"missing_secret,omitempty"`
}

// List returns every trigger, by name.
func (s *Service) List(ctx context.Context) ([]Status, error) {
	all, c := []Status{}, s.o.Config()
	for _, name := range slices.Sorted(maps.Keys(c.Triggers)) {
		t := c.Triggers[name].WithDefaults()
		load, err := s.o.DB.TriggerLoad(ctx, name)
		last, failure := s.o.DB.LastFiring(ctx, name)
		if err = cmp.Or(err, failure); err != nil {
			return nil, err
		}
		status := Status{
			Name: name, Tenant: t.Tenant, User: t.User, Roles: t.Roles, Schedule: t.Schedule, Timezone: t.Timezone,
			Runs: t.Runs, Active: load.Active, Waiting: load.Waiting, Problem: load.Problem,
		}
		if t.Schedule != "" {
			status.Next = after(t, time.Now())
		} else {
			status.Path = "/hooks/" + name
			if secret, err := FindSecret(ctx, s.o.Vault, c, t); err != nil {
				return nil, err
			} else if secret == nil {
				status.MissingSecret = t.Secret
			}
		}
		if last != nil {
			if status.Last = last.Received; last.Message == "" {
				status.LastRun = runID(*last)
			}
		}
		all = append(all, status)
	}
	return all, nil
}
