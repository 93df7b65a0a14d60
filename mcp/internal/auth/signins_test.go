package auth

import (
	"database/sql"
	"testing"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/test/testenv"
)

func TestASignInRemovesThoseThatHaveExpired(t *testing.T) {
	home, err := config.Locate(t.TempDir(), "")
	testenv.Must(t, err)
	s := SignIns{DB: store.Open(home, &config.Config{})}
	defer s.DB.Close()
	begin := func() Ticket {
		ticket, err := s.Begin(t.Context(), Token("token"))
		testenv.Must(t, err)
		return ticket
	}
	old := begin()
	db, err := sql.Open("sqlite", home.Database())
	testenv.Must(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), "UPDATE sessions SET updated = updated - ?", int(config.MaxSignIn.Seconds())+1)
	testenv.Must(t, err)
	for ticket, kept := range map[Ticket]bool{old: false, begin(): true, begin(): true} {
		if sealed, err := s.DB.Session(t.Context(), ticket.name()); err != nil || (sealed != nil) != kept {
			t.Errorf("want kept %t, got %x, %v", kept, sealed, err)
		}
	}
}
