package cost

import (
	"testing"

	"github.com/halter/halter/internal/agent/model"
	"github.com/halter/halter/internal/home/config"
)

func TestEachTokenIsPricedOnce(t *testing.T) {
	used := model.Usage{Input: 1_000_000, CacheRead: 600_000, CacheWrite: 100_000, Output: 200_000}
	for want, price := range map[Money]config.Price{
		6:     {Input: 3, Output: 15},
		4.455: {Input: 3, Output: 15, CacheRead: new(0.3), CacheWrite: new(3.75)},
		4.2:   {Input: 3, Output: 15, CacheRead: new(0.0)},
		0:     {},
	} {
		if got := Of(used, price); got != want {
			t.Errorf("got %g, and not %g", got, want)
		}
	}
}
