//go:build linux

package codingday_test

import (
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb"
	"golang.org/x/mod/sumdb/dirhash"
	"golang.org/x/mod/sumdb/note"

	"github.com/halter/halter/internal/test/npmregistry"
	"github.com/halter/halter/internal/test/testenv"
)

const (
	gitToken      = "git-marker-0123456789"
	registryToken = "npm-marker-0123456789"
)

// services are the servers on loopback that a day's work needs.
type services struct {
	npm, pip, goProxy, goSums string // as the tools' settings name them
	postgresPort, databaseURL string
	git, gitCertificate       string
	repositories              string
	ssh                       *testenv.SSHServer
	warmGoCache               string
}

func newServices(t *testing.T) *services {
	s := &services{repositories: t.TempDir(), ssh: testenv.NewSSHServer(t)}
	registry := npmregistry.New(t)
	registry.PublishInstalled(filepath.Join(testenv.Installed(t, "npm/pg"), "node_modules", "pg"))
	s.npm, s.pip = registry.URL, serveWheels(t, testenv.Installed(t, "wheels/pg8000"))
	s.serveModules(t, filepath.Join(testenv.Installed(t, "module/pq"), "cache", "download"))
	s.servePostgres(t)
	s.serveGit(t)

	s.warmGoCache = filepath.Join(testenv.Root(), ".cache", "go-standard-library")
	warm := exec.Command("go", "build", "net/http", "database/sql", "testing", "testing/internal/testdeps", "os/user", "encoding/json")
	warm.Dir, warm.Env = t.TempDir(), append(os.Environ(), "GOCACHE="+s.warmGoCache, "CGO_ENABLED=0", "GOFLAGS=", "GOWORK=off")
	testenv.Output(t, warm)
	return s
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// serveWheels serves a simple index. Every project's page lists all the files, and pip picks its own.
func serveWheels(t *testing.T, dir string) string {
	return serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/") {
			http.ServeFile(w, r, dir)
		} else {
			http.ServeFile(w, r, filepath.Join(dir, path.Base(r.URL.Path)))
		}
	})) + "/simple"
}

// serveModules serves a module proxy, and a checksum database on another port.
func (s *services) serveModules(t *testing.T, downloads string) {
	s.goProxy = serve(t, http.FileServer(http.Dir(downloads)))
	signer, verifier, err := note.GenerateKey(rand.Reader, "sums.example.com")
	testenv.Must(t, err)
	s.goSums = verifier + " " + serve(t, sumdb.NewServer(sumdb.NewTestServer(signer, func(module, version string) ([]byte, error) {
		base := filepath.Join(downloads, module, "@v", version)
		zip, err := dirhash.HashZip(base+".zip", dirhash.Hash1)
		if err != nil {
			return nil, err
		}
		mod, err := dirhash.Hash1([]string{"go.mod"}, func(string) (io.ReadCloser, error) { return os.Open(base + ".mod") })
		return fmt.Appendf(nil, "%s %s %s\n%[1]s %[2]s/go.mod %[4]s\n", module, version, zip, mod), err
	})))
}

// servePostgres gives the server's socket a port.
func (s *services) servePostgres(t *testing.T) {
	database, err := url.Parse(testenv.NewPostgres(t).Database(t))
	testenv.Must(t, err)
	socket := filepath.Join(database.Query().Get("host"), ".s.PGSQL.5432")
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	testenv.Must(t, err)
	testenv.JoinToSocket(t, listener, socket)
	database.Host, database.RawQuery = listener.Addr().String(), "sslmode=disable"
	s.postgresPort, s.databaseURL = database.Port(), database.String()
}

// serveGit serves the repositories over HTTPS, to those who have the token.
func (s *services) serveGit(t *testing.T) {
	backend := &cgi.Handler{
		Path: testenv.Program(t, "git"), Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + s.repositories, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=ada"},
	}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password == gitToken {
			backend.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	t.Cleanup(server.Close)
	s.git, s.gitCertificate = server.Listener.Addr().String(), filepath.Join(t.TempDir(), "ca.pem")
	testenv.WriteFile(t, s.gitCertificate, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
}
