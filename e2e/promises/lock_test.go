package promises_test

import (
	"fmt"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/tidwall/gjson"
)

// The locks in testdata have every key, including those that only a container engine or the catalog gives. Their packages
// do not exist. A key that halter no longer knew would be lost when halter writes the lock again.
func TestALockKeepsEveryKeyWhenItIsWrittenAgain(t *testing.T) {
	locks, _ := filepath.Glob("testdata/keys-*.lock")
	if len(locks) == 0 {
		t.Error("there is no sample of a lock")
	}
	for _, file := range locks {
		t.Run(filepath.Base(file), func(t *testing.T) { checkLock(t, read(t, file)) })
	}
}

func checkLock(t *testing.T, before string) {
	h := newHome(t)
	config := []byte("sandboxes: {default: {image: \"registry.example.com/team/shell:1\"}}\nplugins:\n")
	for name, locked := range gjson.Get(before, "plugins").Map() {
		config = fmt.Appendf(config, "  %s: {source: %q}\n", name, locked.Get("source"))
	}
	sample(h.dir).write(t, "halter.yaml", string(config))
	sample(h.dir).write(t, "halter.lock", before)

	h.run("remove", "spare")
	want := gjson.Parse(before).Value().(map[string]any)
	delete(want["plugins"].(map[string]any), "spare")
	if after := read(t, filepath.Join(h.dir, "halter.lock")); !reflect.DeepEqual(gjson.Parse(after).Value(), want) {
		t.Errorf("without the plugin spare, the lock is:\n%s", after)
	}
}
