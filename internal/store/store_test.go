package store

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/halter/halter/internal/hint"
	"github.com/halter/halter/internal/testenv"
)

func TestManyWritersShareANewDatabase(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a home?#%", "halter.db")
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			db := New(path)
			defer db.Close()
			call := fmt.Sprint(i)
			if err := db.Append(t.Context(), Record{Call: call, Outcome: Started}, Record{Call: call, Outcome: OK}); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	db := New(path)
	defer db.Close()
	testenv.Must(t, db.Append(t.Context(), Record{Call: "cut off", Outcome: Started}))
	for ask, want := range map[int]int{100: 9, 3: 3} {
		calls, err := db.Calls(t.Context(), ask)
		if err != nil || len(calls) != want || calls[0].Outcome != OK || calls[want-1].Outcome != Started {
			t.Errorf("got %+v, %v", calls, err)
		}
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestANewerDatabaseIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "halter.db")
	db := New(path)
	_, err := db.exec(t.Context(), "INSERT INTO schema_version (version_id, is_applied) VALUES (999, 1)")
	testenv.Must(t, err)
	testenv.Must(t, db.Close())
	if err := New(path).Check(t.Context()); err == nil || !strings.Contains(err.Error(), "has format 999") || hint.Of(err) != "upgrade halter" {
		t.Errorf("got %v", err)
	}
}
