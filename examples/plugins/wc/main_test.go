package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/halter/halter/sdk/sdktest"
)

func TestCount(t *testing.T) {
	host, name := sdktest.NewHost(t), filepath.Join(t.TempDir(), "notes.txt")
	if got := host.Call("count", map[string]string{"path": name}); !got.IsError {
		t.Errorf("a missing file gave %+v", got)
	}
	if err := os.WriteFile(name, []byte("één  two\r\nthree"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := host.Call("count", map[string]string{"path": name}); got.Text != `{"lines":1,"words":3,"bytes":17}` {
		t.Errorf("got %+v", got)
	}
}
