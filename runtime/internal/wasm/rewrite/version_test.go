package rewrite

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/halter/halter/internal/test/testenv"
)

func TestTheVersionChangesWithTheSource(t *testing.T) {
	files, err := filepath.Glob("*.go")
	testenv.Must(t, err)
	hash := sha256.New()
	for _, file := range files {
		source, err := os.ReadFile(file)
		if testenv.Must(t, err); !strings.HasSuffix(file, "_test.go") {
			hash.Write(bytes.Join(bytes.Fields(bytes.Replace(source, []byte(`"`+Version+`"`), nil, 1)), []byte(" ")))
		}
	}
	if want := fmt.Sprintf("%.8x", hash.Sum(nil)); Version != want {
		t.Errorf("set Version to %q, so that nobody goes on running code from the cache that lacks your change", want)
	}
}
