package agent

import (
	"net/url"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/store"
)

// noteModel adds to a run's event where its conversation goes, since requests to the model have no records of their own.
func noteModel(event *store.Record, m config.Model) {
	if address, err := url.Parse(m.WithDefaults().BaseURL); err == nil && m.Name != "" {
		event.Detail, event.Hosts = event.Detail+", with the model "+m.Name, []string{address.Host}
	}
}
