package remoteservers_test

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

func TestALegacyServersStreamOpensOnceBetweenTheHandshakeAndTheFirstCall(t *testing.T) {
	t.Parallel()
	for name, probeAnswer := range map[string]string{
		"an error":             `"error":{"code":-32601,"message":"Method not found"}`,
		"an empty result":      `"result":{}`,
		"only legacy versions": `"result":{"supportedVersions":["` + versions[0] + `"],"capabilities":{}}`,
	} {
		t.Run("the probe gets "+name, func(t *testing.T) {
			t.Parallel()
			far, h := newSite(t, versions[1]), newHome(t) // This front passes the probe on.
			var greeted atomic.Pointer[time.Time]
			var open atomic.Bool
			var streams atomic.Int32
			answerProbe := func(w http.ResponseWriter, _ *http.Request, message gjson.Result) bool {
				if message.Get("method").Str != "server/discover" {
					return false
				}
				reply(w, "application/json", `{"jsonrpc":"2.0","id":`+message.Get("id").Raw+`,`+probeAnswer+`}`)
				return true
			}
			far.instead.Store(&answerProbe)
			h.add(far.url)
			far.instead.Store(new(func(w http.ResponseWriter, r *http.Request, message gjson.Result) bool {
				switch method := message.Get("method").Str; {
				case method == "notifications/initialized":
					time.Sleep(50 * time.Millisecond) // A stream that does not wait for the handshake arrives meanwhile.
					greeted.Store(new(time.Now()))
				case method == "tools/call" && !open.Load() && time.Since(*greeted.Load()) < 2*time.Second: // halter waits no longer.
					t.Error("the call came before the stream was open")
				case r.Method == http.MethodGet:
					if streams.Add(1); greeted.Load() == nil || r.Header.Get("Mcp-Session-Id") == "" || r.Header.Get("Mcp-Protocol-Version") != versions[0] {
						t.Errorf("the stream was asked for before the end of the handshake, with %v", r.Header)
					}
					time.Sleep(200 * time.Millisecond) // A call that does not wait for the stream arrives meanwhile.
					open.Store(true)
					reply(w, "text/event-stream", ": open\n\n")
					<-r.Context().Done()
					return true
				}
				return answerProbe(w, r, message)
			}))
			s := h.serve(versions[0])
			has(t, s.call("echo", `{"text":"a"}`), "said a")
			if eventually(t, "the stream opened", open.Load); streams.Load() != 1 {
				t.Errorf("the server was asked for %d streams", streams.Load())
			}
		})
	}
}

func TestAStreamThatIsNeverAnsweredDoesNotHoldUpCalls(t *testing.T) {
	t.Parallel()
	far, h := newSite(t, versions[0]), newHome(t)
	h.add(far.url)
	far.instead.Store(new(func(_ http.ResponseWriter, r *http.Request, _ gjson.Result) bool {
		if r.Method == http.MethodGet {
			<-r.Context().Done()
		}
		return r.Method == http.MethodGet
	}))
	has(t, h.serve(versions[0]).call("echo", `{"text":"a"}`), "said a")
}
