package gate_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/halter/halter/internal/admin/install"
	"github.com/halter/halter/internal/build/toolchain"
	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime"
)

var tcpProgram = sync.OnceValues(func() ([]byte, error) {
	return toolchain.Program(context.Background(), "testdata/tcp", "linux", goruntime.GOARCH, "")
})

// A wiredWorld is a world whose egress reaches only the test's own servers, and remembers what it was asked for.
type wiredWorld struct {
	*world
	s session
	// watched is false on gVisor, where the shim does not hear of a connection that nothing listens for.
	watched bool

	mu    sync.Mutex
	asked []string // the names that were resolved and the addresses that were dialled
}

func newWiredWorld(t *testing.T, profile string) *wiredWorld {
	w := &wiredWorld{world: newWorld(t, "sandboxes:\n  default: {"+profile+"}\n"), watched: !strings.Contains(profile, "runsc")}
	resolve, web, distant := w.options.Resolve, w.options.Dial, answering(t, "distant")
	note := func(what string) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.asked = append(w.asked, what)
	}
	w.options.Resolve = func(ctx context.Context, host string) ([]netip.Addr, error) {
		if note(host); strings.HasPrefix(host, "private.") {
			return []netip.Addr{netip.MustParseAddr("192.0.2.9")}, nil
		}
		return resolve(ctx, host)
	}
	w.options.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		note(address)
		switch to := netip.MustParseAddrPort(address); {
		case to.Addr().IsLoopback():
			return net.Dial(network, address)
		case to.Port() == 80 || to.Port() == 443:
			return web(ctx, network, address)
		}
		return net.Dial(network, "127.0.0.1:"+distant)
	}
	w.open()
	if strings.Contains(profile, "kube") {
		w.s = w.session(fresh())
	} else {
		w.s = w.local()
	}
	return w
}

// left returns what the egress was asked for since it was last called.
func (w *wiredWorld) left() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer func() { w.asked = nil }()
	return strings.Join(w.asked, " ")
}

func (w *wiredWorld) ok(command string) string {
	w.t.Helper()
	return w.s.ok("Bash", "command", command)
}

func (w *wiredWorld) fails(command string) string {
	w.t.Helper()
	return w.s.fails("Bash", "command", command)
}

func (w *wiredWorld) allow(hosts ...string) {
	w.t.Helper()
	w.grant(defaultSandbox, plugins.Capabilities{Hosts: hosts})
}

func (w *wiredWorld) grantNetwork(more install.SandboxNetwork) {
	w.t.Helper()
	w.operate(func(i *install.Installer) error { return i.GrantNetwork(w.t.Context(), "default", more) })
}

func (w *wiredWorld) revokeNetwork(less install.SandboxNetwork) {
	w.t.Helper()
	w.operate(func(i *install.Installer) error { return i.RevokeNetwork(w.t.Context(), "default", less) })
}

// serve starts a server in the sandbox, and returns its job once it listens.
func (w *wiredWorld) serve(address string) (job, result string) {
	w.t.Helper()
	result = w.s.ok("Bash", "command", "exec ~/tcp serve "+address, "run_in_background", true)
	job = strings.TrimSuffix(strings.Fields(result)[3], ".")
	return job, result + w.ok("until ~/tcp dial "+address+" | grep -q inside; do sleep 0.05; done")
}

// answering starts a server on the host's loopback, and returns its port.
func answering(t *testing.T, name string) string {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	testenv.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				request, _ := io.ReadAll(conn)
				fmt.Fprintf(conn, "%s got %s", name, request)
			}()
		}
	}()
	return portOf(listener)
}

func portOf(listener net.Listener) string { return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port) }

// visit returns the reply of a server on the host's loopback, or "" if there is none.
func visit(address string) string {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return ""
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	fmt.Fprint(conn, "a visit")
	_ = conn.(*net.TCPConn).CloseWrite()
	reply, _ := io.ReadAll(conn)
	return string(reply)
}

// onEveryEngine is onKubeToo with Podman and gVisor.
func onEveryEngine(t *testing.T, test func(t *testing.T, profile string)) {
	onKubeToo(t, test)
	t.Run("podman", func(t *testing.T) {
		t.Setenv("CONTAINER_HOST", testenv.Podman(t))
		test(t, `engine: podman, image: "`+testenv.Image+`"`)
	})
	t.Run("gvisor", func(t *testing.T) {
		testenv.Program(t, "runsc")
		t.Setenv("DOCKER_HOST", testenv.Docker(t))
		test(t, `engine: docker, runtime: runsc, image: "`+testenv.Image+`"`)
	})
}

// The cases share one sandbox, which also shows that each change of the grants applies while it runs.
func TestTheNetworkOfASandbox(t *testing.T) {
	program, err := tcpProgram()
	testenv.Must(t, err)
	onEveryEngine(t, func(t *testing.T, profile string) {
		w := newWiredWorld(t, profile+", suspend_after: 200ms, hosts: [files.example.com, api.example.com], secrets: [{name: TOKEN}]")
		w.setSecret("TOKEN", "the-true-token", "api.example.com")
		w.handle(func(out http.ResponseWriter, r *http.Request) {
			if r.Host == "files.example.com" {
				_, _ = out.Write(program)
			} else {
				fmt.Fprintf(out, "you sent %s", r.Header.Get("Authorization"))
			}
		})
		w.ok("curl -fsS --noproxy '*' -o ~/tcp http://files.example.com/ && chmod +x ~/tcp && touch /tmp/same")
		for _, c := range []struct {
			name string
			run  func(*testing.T, *wiredWorld)
		}{
			{"nothing leaves without a grant", nothingLeavesWithoutAGrant},
			{"granted hosts", grantedHostsAreReached},
			{"the host's loopback", theHostsLoopbackIsReached},
			{"placeholders", placeholdersAreSwappedWithoutTheProxy},
			{"ports", serversShowOnTheHost},
			{"exposure", anyHostIsCheckedForExposure},
		} {
			t.Run(c.name, func(t *testing.T) {
				outer := w.t
				defer func() { w.t, w.s.t = outer, outer }()
				w.t, w.s.t = t, t
				c.run(t, w)
			})
		}
		w.ok("test -e /tmp/same")
		has(t, w.trail(), `"db.example.org:5432"`, "the sandbox may not reach secret-data.example.net")
	})
}

func nothingLeavesWithoutAGrant(t *testing.T, w *wiredWorld) {
	tcp, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	testenv.Must(t, err)
	defer tcp.Close()
	udp, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(tcp.Addr().(*net.TCPAddr).AddrPort()))
	testenv.Must(t, err)
	defer udp.Close()
	port := portOf(tcp)
	w.left()

	for address, grant := range map[string]string{
		"secret-data.example.net:5432": "secret-data.example.net:5432", "other.example.net:443": "other.example.net",
		"files.example.com:22": "files.example.com:22", "192.0.2.7:5432": "192.0.2.7:5432", "[2001:db8::7]:5432": "'[2001:db8::7]:5432'",
		"localhost:" + port: "localhost:" + port, "127.0.0.1:" + port: "localhost:" + port, "0.0.0.0:" + port: "localhost:" + port,
	} {
		result := w.fails("~/tcp dial '" + address + "'")
		if host, _, _ := strings.Cut(address, ":"); w.watched {
			has(t, result, "hint: halter grant --sandbox default --host "+grant+"\n")
			is(t, fmt.Sprint(strings.Count(result, "hint:")), "1")
		} else if strings.HasSuffix(host, ".net") {
			has(t, result, "hint: halter grant --sandbox default --host "+host+"\n", "HOST:PORT")
		}
	}
	has(t, w.fails(": </dev/tcp/by-libc.example.net/443"), "--host by-libc.example.net\n")
	has(t, w.fails("curl -sS --proxytunnel http://127.0.0.1:"+port), "no server in the sandbox listens there")
	w.ok("~/tcp sneak " + port)
	is(t, w.ok("grep ^nameserver /etc/resolv.conf"), "nameserver 127.0.0.1")

	is(t, w.left(), "")
	soon := time.Now().Add(50 * time.Millisecond)
	if _ = tcp.SetDeadline(soon); func() bool { _, err := tcp.Accept(); return err == nil }() {
		t.Error("a connection reached the host")
	}
	if _ = udp.SetDeadline(time.Now().Add(50 * time.Millisecond)); func() bool { _, err := udp.Read(make([]byte, 10)); return err == nil }() {
		t.Error("a datagram reached the host")
	}
}

func grantedHostsAreReached(t *testing.T, w *wiredWorld) {
	w.allow("db.example.org:5432", "*.example.org:22", "192.0.2.7:6379")
	is(t, w.ok("~/tcp dial DB.example.org.:5432"), "distant got hello")
	is(t, w.ok("~/tcp dial a.b.example.org:22"), "distant got hello")
	// That is more connections at once than a sandbox may have open.
	is(t, w.ok("~/tcp dial db.example.org:5432 150"), "distant got hello")
	w.left()
	has(t, w.fails("~/tcp dial private.example.org:22"), "neither public nor in private_networks", "--host 192.0.2.9:22")
	is(t, w.left(), "private.example.org")
	if w.watched {
		is(t, w.ok("~/tcp dial 192.0.2.7:6379"), "distant got hello")
		w.ok("exec 3<>/dev/tcp/192.0.2.7/6379 && echo hello >&3")
		job, _ := w.serve(":5432")
		is(t, w.ok("~/tcp dial db.example.org:5432; kill " + job)[:17], "distant got hello")
	}
	w.revoke(defaultSandbox, plugins.Capabilities{Hosts: []string{"db.example.org:5432"}})
	has(t, w.fails("~/tcp dial db.example.org:5432"), "--host db.example.org:5432")
}

func theHostsLoopbackIsReached(t *testing.T, w *wiredWorld) {
	byName, byAddress := answering(t, "first"), answering(t, "second")
	w.allow("localhost:"+byName, "127.0.0.1:"+byAddress)
	for _, host := range []string{"localhost", "127.0.0.1"} {
		has(t, w.ok("~/tcp dial "+host+":"+byName), "first got hello")
		is(t, w.ok("~/tcp dial "+host+":"+byAddress), "second got hello")
	}
	if w.watched { // A server in the sandbox can take the port, and then comes first.
		job, _ := w.serve("127.0.0.1:" + byName)
		has(t, w.ok("~/tcp dial localhost:"+byName+"; kill "+job), "inside got hello")
	}
	w.revoke(defaultSandbox, plugins.Capabilities{Hosts: []string{"127.0.0.1:" + byAddress}})
	w.left()
	w.fails("~/tcp dial 127.0.0.1:" + byAddress)
	is(t, w.left(), "")
}

func placeholdersAreSwappedWithoutTheProxy(t *testing.T, w *wiredWorld) {
	w.received()
	result := w.ok(`curl -fsS --noproxy '*' -H "Authorization: Bearer $TOKEN" https://api.example.com/`)
	is(t, w.received(), "api.example.com/ Bearer the-true-token")
	has(t, result, "you sent Bearer halter_secret_")
	has(t, w.fails("~/tcp dial api.example.com:443"), "only HTTP can go to api.example.com:443")
}

func serversShowOnTheHost(t *testing.T, w *wiredWorld) {
	taken, err := net.Listen("tcp4", "127.0.0.1:0")
	testenv.Must(t, err)
	defer taken.Close()
	port := portOf(taken)
	shown := install.SandboxNetwork{Ports: []int{taken.Addr().(*net.TCPAddr).Port}}
	w.grantNetwork(shown)
	job, result := w.serve("127.0.0.1:" + port)
	has(t, result, "the server on port "+port+" works in the sandbox", "another program is using that port")
	lacks(t, result, "may not reach")
	testenv.Must(t, taken.Close())
	eventually(t, "the server shows", func() bool { return visit("127.0.0.1:"+port) == "inside got a visit" })
	// The port is open on loopback only, so another address of this machine can still have it.
	beside, err := net.Listen("tcp4", "127.0.0.2:"+port)
	testenv.Must(t, err)
	testenv.Must(t, beside.Close())

	w.revokeNetwork(shown)
	has(t, w.ok("~/tcp dial localhost:"+port), "inside got hello")
	is(t, visit("127.0.0.1:"+port), "")
	w.grantNetwork(shown)
	w.ok("true")
	is(t, visit("127.0.0.1:"+port), "inside got a visit")

	// Without a server, the port is free for the user's own programs.
	w.ok("kill " + job + "; while ~/tcp dial localhost:" + port + "; do sleep 0.05; done")
	taken, err = net.Listen("tcp4", "127.0.0.1:"+port)
	testenv.Must(t, err)
	testenv.Must(t, taken.Close())

	// A visit wakes a server that was suspended with its sandbox.
	w.ok("~/tcp serve '[::1]:" + port + "' &>/dev/null & until ~/tcp dial '[::1]:" + port + "'; do sleep 0.05; done")
	eventually(t, "the sandbox is suspended", func() bool {
		all, _ := w.s.Sandboxes(t.Context())
		return slices.ContainsFunc(all, func(s runtime.Sandbox) bool { return s.State == "suspended" })
	})
	is(t, visit("127.0.0.1:"+port), "inside got a visit")
}

func anyHostIsCheckedForExposure(t *testing.T, w *wiredWorld) {
	w.allow("*:7000")
	w.left()
	has(t, w.fails("~/tcp dial anywhere.example.net:7000"), "after private data was read")
	is(t, w.left(), "")
}

// Bubblewrap shows the machine's own programs, which the test image lacks.
func TestPsqlReachesAPostgresOnTheHost(t *testing.T) {
	testenv.Bwrap(t)
	database, err := url.Parse(testenv.PostgresDatabase(t))
	testenv.Must(t, err)
	sockets, _ := filepath.Glob(filepath.Join(database.Query().Get("host"), ".s.PGSQL.*[0-9]"))
	programs, _ := filepath.Glob("/usr/lib/postgresql/*/bin/psql")
	if len(sockets) == 0 || len(programs) == 0 {
		testenv.Missing(t, "psql under /usr")
	}
	// The tests' Postgres has only a unix socket.
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	testenv.Must(t, err)
	defer listener.Close()
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if server, err := net.Dial("unix", sockets[0]); err == nil {
				go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
				go func() { _, _ = io.Copy(client, server); _ = client.Close() }()
			}
		}
	}()
	database.Host, database.RawQuery = "localhost:"+portOf(listener), ""

	// A secret that is not set has no hosts of its own, and must not make halter read every connection as HTTP.
	w := newWiredWorld(t, "engine: bwrap, secrets: [{name: UNSET}]")
	query := programs[0] + " -Atc 'select 6 * 7' '" + database.String() + "'"
	has(t, w.fails(query), "hint: halter grant --sandbox default --host "+database.Host)
	w.allow(database.Host)
	is(t, w.ok(query), "42")
	testenv.Must(t, listener.Close())
	has(t, w.fails(query), "Connection refused", "could not connect to "+database.Host)
}

func TestCurlWaitsForAServerInTheSandbox(t *testing.T) {
	testenv.Bwrap(t)
	free := func() string {
		listener, err := net.Listen("tcp4", "127.0.0.1:0")
		testenv.Must(t, err)
		defer listener.Close()
		return portOf(listener)
	}
	both, shown, closed, plain := answering(t, "host"), free(), free(), free()
	w := newWiredWorld(t, fmt.Sprintf("engine: bwrap, ports: [%s, %s], hosts: ['localhost:%[2]s', 'localhost:%s']", shown, both, closed))
	if w.s.try("Bash", "command", "python3 --version && curl --version").IsError {
		testenv.Missing(t, "python3 and curl under /usr")
	}
	for _, curl := range []string{"curl -s ", "curl -s --proxytunnel "} {
		lacks(t, w.fails(curl+"localhost:"+shown), "hint:")
		lacks(t, w.fails(curl+"sandbox:"+plain), "hint:")
		has(t, w.fails(curl+"localhost:"+plain), "no server in the sandbox listens there")
		has(t, w.fails(curl+"localhost:"+closed), "could not connect to localhost:"+closed)
	}
	is(t, w.ok("echo served >page; python3 -m http.server --bind 127.0.0.1 "+shown+" &>/dev/null & "+
		"until curl -s localhost:"+shown+"/page; do sleep 0.05; done; curl -s {app.localhost,sandbox,LOCALHOST.}:"+shown+"/page; kill $!"), "served\nserved\nserved\nserved")
	// A port that is both shown and granted leads to the host while no server in the sandbox has it.
	is(t, w.ok(`python3 -c 'import socket; s = socket.create_connection(("localhost", `+both+`)); s.send(b"hello"); s.shutdown(1); print(s.recv(99).decode())'`), "host got hello")
}

func TestNodeAndPythonNeedNoProxy(t *testing.T) {
	testenv.Bwrap(t)
	w := newWiredWorld(t, "engine: bwrap, hosts: [example.org, '192.0.2.7']")
	if w.s.try("Bash", "command", "node --version && python3 --version").IsError {
		testenv.Missing(t, "node and python3 under /usr")
	}
	is(t, w.ok(`test -z "$NODE_USE_ENV_PROXY" && unset {HTTP,HTTPS}_PROXY {http,https}_proxy || exit
		node -e 'for (const host of process.argv.slice(1)) fetch("http://" + host).then(r => console.log(r.status))' example.org 192.0.2.7
		python3 -c 'import asyncio, urllib.request
async def get(host):
    reader, writer = await asyncio.open_connection(host, 80)
    writer.write(b"GET / HTTP/1.0\r\n\r\n")
    print((await reader.readline()).split()[1].decode(), urllib.request.urlopen("http://" + host).status)
for host in "example.org", "192.0.2.7": asyncio.run(get(host))'`), "200\n200\n200 200\n200 200")
}

func TestAPluginsCommandsReachItsOwnHostsOverTCP(t *testing.T) {
	testenv.Bwrap(t)
	program, err := tcpProgram()
	testenv.Must(t, err)
	port := answering(t, "database")
	w := newWiredWorld(t, "engine: bwrap, hosts: ['localhost:"+port+"']")
	testenv.Must(t, os.WriteFile(filepath.Join(w.dir, "ws/tcp"), program, 0o755))
	w.add("db", "capabilities: {files: [{path: /workspace, access: read}]}\ntools: [{name: dial, shell: [./tcp, dial, '{text}']}]", nil)
	has(t, w.s.fails("db-dial", "text", "localhost:"+port), "halter grant db --host localhost:"+port)
	w.grant(install.Grantee{Plugin: "db"}, plugins.Capabilities{Hosts: []string{"localhost:" + port}})
	is(t, w.s.ok("db-dial", "text", "localhost:"+port), "database got hello")
}

func TestTheNextResultSaysThatAChangeEndedTheBackgroundJobs(t *testing.T) {
	testenv.Bwrap(t)
	w := newWiredWorld(t, "engine: bwrap")
	w.s.ok("Bash", "command", "sleep 600", "run_in_background", true)
	w.operate(func(i *install.Installer) error { return i.SetGit(t.Context(), "default", "commit") })
	has(t, w.ok("true"), "its profile or its grants changed", "background jobs were ended")
	w.operate(func(i *install.Installer) error { return i.SetGit(t.Context(), "default", "read") })
	is(t, w.ok("true"), "(no output)")
}
