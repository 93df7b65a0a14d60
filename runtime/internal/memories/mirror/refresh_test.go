package mirror

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/test/testenv"
)

// An open file stands for a virtual machine's cache, which is bound to the file and not to its name.
func TestAChangedMemoryGetsANewFileOnlyWhereThatIsNeeded(t *testing.T) {
	for renews, held := range map[bool]string{true: "old", false: "new"} {
		m := New(t.TempDir(), []string{"/memories"})
		m.renews = renews
		testenv.Must(t, m.open(t.Context()))
		defer m.Close()
		path := filepath.Join(m.Dir(), "memories", "a.md")
		testenv.Must(t, m.write(t.Context(), store.Memory{Path: "/memories/a.md", Content: []byte("old")}))
		first, err := os.Open(path)
		testenv.Must(t, err)
		defer first.Close()
		testenv.Must(t, m.write(t.Context(), store.Memory{Path: "/memories/a.md", Content: []byte("new")}))
		before, _ := io.ReadAll(first)
		if now, _ := os.ReadFile(path); string(now) != "new" || string(before) != held {
			t.Errorf("with renews %v, the name has %q and the first file has %q", renews, now, before)
		}
	}
}
