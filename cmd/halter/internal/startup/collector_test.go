package startup

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestTheCollectorIsAsUsualOnceNobodyRelaxesIt(t *testing.T) {
	percent := func() uint64 {
		sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	holders := func() int {
		relaxed.Lock()
		defer relaxed.Unlock()
		return relaxed.holders
	}
	runtime.GC()
	for deadline := time.Now().Add(time.Minute); holders() > 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the collector stays relaxed after its first run")
		}
	}
	usual := percent()
	t.Setenv("GOGC", "")
	first, second := RelaxCollector(), RelaxCollector()
	if first(); percent() != 400 {
		t.Errorf("with one holder left, the target is %d%%, want 400%%", percent())
	}
	if second(); percent() != usual {
		t.Errorf("the target is %d%%, want %d%%", percent(), usual)
	}
	t.Setenv("GOGC", "100")
	defer RelaxCollector()()
	if percent() != usual {
		t.Errorf("although GOGC is set, the target is %d%%", percent())
	}
}
