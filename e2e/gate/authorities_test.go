package gate_test

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestACommandTrustsCAFilesForAHostWithoutASecret(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "reached") }))
	defer server.Close()
	onEngines(t, func(t *testing.T, profile string) {
		w := newWorld(t, fmt.Sprintf("sandboxes: {default: {%s, hosts: [%q]}}\n", profile, server.Listener.Addr()))
		w.options.Dial, w.options.Resolve = nil, nil
		w.open()
		s, get := w.local(), "curl -fsS "+server.URL
		has(t, s.fails("Bash", "command", get), "certificate")

		w.file("home/inside.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("marker")}))+
			string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
		w.configure("ca_files: [inside.pem]")
		is(t, s.ok("Bash", "command", get+" && ! grep KEY----- $SSL_CERT_FILE"), "reached")
	})
}
