package egress

import (
	"testing"
	"time"
)

func TestTheScrubberForgetsOnlyValuesThatHaveExpired(t *testing.T) {
	var s, same Scrubber
	past, future := time.Now().Add(-time.Second), time.Now().Add(time.Hour)
	s.addUntil("token-also-a-secret", "A", past)
	s.Add("token-also-a-secret", "A")
	s.addUntil("token-sent-again", "B", past)
	s.addUntil("token-sent-again", "B", future)
	s.addUntil("token-expired", "C", past)
	s.addUntil("token-current", "D", future)
	if got := s.String("token-also-a-secret token-sent-again token-expired token-current"); got != "A B token-expired D" {
		t.Errorf("got %q", got)
	}
	for _, value := range []string{"token-also-a-secret", "token-sent-again", "token-current"} {
		same.Add(value, "")
	}
	if got, want := len(s.index.Load().needles), len(same.index.Load().needles); got != want {
		t.Errorf("it keeps %d groups of needles, want %d", got, want)
	}
}
