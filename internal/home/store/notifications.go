package store

import (
	"context"
	"database/sql"
	"fmt"
	"time"
)

// notificationLife is how long a notification is tried.
const notificationLife = 24 * time.Hour

// A Notification is an event that is to be delivered to one receiver.
type Notification struct {
	ID, Receiver string
	// Event is JSON.
	Event    string
	Attempts int64
	// Problem says why the last attempt failed.
	Problem string
}

func (d *DB) in(delay time.Duration) string {
	return fmt.Sprintf("(%s + %d)", d.engine.now(), delay.Milliseconds())
}

// Notifying runs change, and stores the notifications that it returns in the same transaction. One whose ID is
// already stored is left out. change must pass its context to every method of d that it calls.
func (d *DB) Notifying(ctx context.Context, change func(context.Context) ([]Notification, error)) error {
	return d.transact(ctx, func(ctx context.Context) error {
		all, err := change(ctx)
		if err == nil && len(all) > 0 {
			_, err = d.exec(ctx, "DELETE FROM notifications WHERE created < "+d.in(-notificationLife))
		}
		for i := 0; i < len(all) && err == nil; i++ {
			_, err = d.exec(ctx, fmt.Sprintf(`INSERT INTO notifications (id, receiver, event, created, due, attempts, problem)
				VALUES (?, ?, ?, %s, %[1]s, 0, '') ON CONFLICT (id) DO NOTHING`, d.in(0)), all[i].ID, all[i].Receiver, all[i].Event)
		}
		return err
	})
}

func (d *DB) notifications(ctx context.Context, receiver, condition string) ([]Notification, error) {
	if d.absent() {
		return nil, nil
	}
	return query(ctx, d, func(rows *sql.Rows) (n Notification, err error) {
		err = rows.Scan(&n.ID, &n.Receiver, &n.Event, &n.Attempts, &n.Problem)
		return n, err
	}, "SELECT id, receiver, event, attempts, problem FROM notifications WHERE receiver = ? AND due IS NOT NULL AND created >= "+d.in(-notificationLife)+condition, receiver)
}

// FailedNotifications returns the notifications of a receiver that have been tried in vain, oldest first.
func (d *DB) FailedNotifications(ctx context.Context, receiver string) ([]Notification, error) {
	return d.notifications(ctx, receiver, " AND problem <> '' ORDER BY created")
}

// ClaimNotification returns a notification of a receiver that is due, or nil. No other caller gets it during the lease.
func (d *DB) ClaimNotification(ctx context.Context, receiver string, lease time.Duration) (*Notification, error) {
	for {
		n, err := first(d.notifications(ctx, receiver, " AND due <= "+d.in(0)+" ORDER BY due, created LIMIT 1"))
		if n == nil {
			return nil, err
		}
		claimed, err := d.exec(ctx, "UPDATE notifications SET attempts = attempts + 1, due = "+d.in(lease)+" WHERE id = ? AND attempts = ? AND due IS NOT NULL", n.ID, n.Attempts)
		if n.Attempts++; err != nil {
			return nil, err
		} else if claimed > 0 {
			return n, nil
		}
	}
}

// Delivered ends the attempts at a notification.
func (d *DB) Delivered(ctx context.Context, n *Notification) error {
	_, err := d.exec(ctx, "UPDATE notifications SET due = NULL, problem = '' WHERE id = ?", n.ID)
	return err
}

// Postpone stores a claimed notification's Problem, and makes it due again after a delay.
func (d *DB) Postpone(ctx context.Context, n *Notification, delay time.Duration) error {
	_, err := d.exec(ctx, "UPDATE notifications SET problem = ?, due = "+d.in(delay)+" WHERE id = ? AND attempts = ? AND due IS NOT NULL", asText(n.Problem), n.ID, n.Attempts)
	return err
}
