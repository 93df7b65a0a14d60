package logins

import (
	"context"
	"time"
)

// Credentials visits the tokens and the client's secret of each login that has changed at or after a time.
func (s *Store) Credentials(ctx context.Context, since time.Time, visit func(value string)) error {
	rows, err := s.db.LoginsSince(ctx, since)
	for i := range rows {
		if login := s.open(&rows[i]).login; login != nil {
			visit(login.Token.Access)
			visit(login.Token.Refresh)
			visit(login.Client.Secret)
		}
	}
	return err
}
