package startup

import (
	"os"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestTheCollectorIsAsUsualAfterItsFirstRun(t *testing.T) {
	if os.Getenv("GOGC") != "" {
		t.Skip("GOGC is set, so the package changes nothing")
	}
	percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	runtime.GC()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		if metrics.Read(percent); percent[0].Value.Uint64() == 100 {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("the collector's target stays at %d%%", percent[0].Value.Uint64())
		}
	}
}
