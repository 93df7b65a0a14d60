package agent

import (
	"context"
	"fmt"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/notify"
	"github.com/halter/halter/internal/home/store"
)

// saveRun is [store.DB.SaveRun]. If the change ends the run, it also stores the notification of that.
func (w *Worker) saveRun(ctx context.Context, was, row store.Run, events ...[]byte) error {
	if !was.Active || row.Active {
		return w.db.SaveRun(ctx, was, row, events...)
	}
	r, err := runOf(row)
	if err != nil {
		return err
	}
	event := &notify.Event{Type: config.NotifyRun, ID: r.ID, Tenant: r.Tenant, User: r.User, State: r.State, Occasion: fmt.Sprint(r.Created.UnixMicro(), r.LastEvent)}
	return w.notify.With(ctx, event, func(ctx context.Context) error { return w.db.SaveRun(ctx, was, row, events...) })
}
