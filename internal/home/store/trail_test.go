package store_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/test/testenv"
)

func TestAPinnedTrailGetsOnlyTheChangesThatAreMade(t *testing.T) {
	if os.Getuid() != 0 {
		testenv.Missing(t, "root, to own managed.yaml")
	}
	testenv.Databases(t, func(t *testing.T, database string) {
		home, err := config.Locate(t.TempDir(), "")
		testenv.Must(t, err)
		home.Managed = filepath.Join(t.TempDir(), "managed.yaml")
		testenv.Must(t, os.Chmod(filepath.Dir(home.Managed), 0o755))
		c := &config.Config{Database: config.DatabaseURL(database)}
		db := store.Open(home, c)
		defer db.Close()
		testenv.Must(t, db.Append(t.Context(), store.Event("before", "")))

		pinned := filepath.Join(t.TempDir(), "audit.db")
		if database != "" {
			pinned = testenv.PostgresDatabase(t) + "&port=5432"
			t.Setenv("PGOPTIONS", "-c search_path=elsewhere") // The home's own connections are open already.
		}
		testenv.Must(t, os.WriteFile(home.Managed, fmt.Appendf(nil, "audit: {database: %q}", pinned), 0o644))
		refused := errors.New("refused")
		if err := db.Act(t.Context(), func(ctx context.Context) (store.Record, error) {
			return store.Record{}, errors.Join(db.Append(ctx, store.Event("never", "")), refused)
		}); err == nil || err.Error() != "refused" {
			t.Fatal(err)
		}
		_, _, err = db.CreateToken(t.Context(), store.Token{Tenant: "acme", User: "alice"})
		testenv.Must(t, err)
		testenv.Must(t, os.WriteFile(home.Managed, []byte("audit: ["), 0o644))
		records, err := db.Records(t.Context(), store.Filter{}, 10)
		if err != nil || len(records) != 1 || records[0].Event != "token create" || records[0].Config != home.Config {
			t.Errorf("the pinned trail has %+v: %v", records, err)
		}
	})
}
