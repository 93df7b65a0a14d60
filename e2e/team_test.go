package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/halter/halter/internal/test/testenv"
)

func (h mcpHome) configure(config string) {
	h.t.Helper()
	testenv.Must(h.t, os.WriteFile(filepath.Join(h.dir, "halter.yaml"), []byte(config), 0o600))
}

// A replica is a server that gets killed and started again.
type replica struct {
	home  mcpHome
	flags []string
	cmd   *exec.Cmd
	url   atomic.Value
	// metrics is a URL if the flags ask for one.
	metrics string
}

func (r *replica) start() {
	r.cmd = r.home.command(append([]string{"serve", "--http", "0", "--rate", "1000000"}, r.flags...)...)
	stderr, err := r.cmd.StderrPipe()
	testenv.Must(r.home.t, err)
	testenv.Must(r.home.t, r.cmd.Start())
	lines := bufio.NewReader(stderr)
	line, _ := lines.ReadString('\n')
	if metrics, ok := strings.CutPrefix(strings.TrimSpace(line), "serving metrics at "); ok {
		r.metrics = metrics
		line, _ = lines.ReadString('\n')
	}
	url, ok := strings.CutPrefix(strings.TrimSpace(line), "serving MCP at ")
	if !ok {
		r.home.t.Fatal("the server did not start: ", line)
	}
	r.url.Store(url)
	go func() { _, _ = io.Copy(io.Discard, lines) }()
}

func (r *replica) kill() {
	_ = r.cmd.Process.Kill()
	_ = r.cmd.Wait()
}

// call returns nil if the server died before it answered.
func (r *replica) call(token, tool, arguments string) mcpMessage {
	message := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{` + mcpTool(tool, arguments) + `}}`
	response, err := http.DefaultClient.Do(mcpServer{url: r.url.Load().(string), token: token}.request(r.home.t.Context(), http.MethodPost, "", message))
	if err != nil {
		time.Sleep(20 * time.Millisecond)
		return nil
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil
	}
	return body
}

func TestSixteenClientsAppendToOneMemoryWhileServersAreKilled(t *testing.T) {
	const clients, each, log = 16, 9, "/memories/team/log"
	testenv.Bwrap(t)
	numbered := regexp.MustCompile(`(?m)^ *\d+\t`)
	testenv.Databases(t, func(t *testing.T, setting string) {
		h := newMCPHome(t)
		h.configure(fmt.Sprintf("sandboxes: {default: {engine: bwrap}}\ndatabase: %q\n", setting))
		h.run("call", "Write", "file_path="+log, "content=start\n")
		replicas := make([]replica, 4)
		for i := range replicas {
			replicas[i].home = h
			replicas[i].start()
			t.Cleanup(replicas[i].kill)
		}
		add := func(r *replica, token, line string, way int) mcpMessage {
			if way == 0 {
				return r.call(token, "Bash", fmt.Sprintf(`{"command":"echo %s >> %s"}`, line, log))
			}
			read := r.call(token, "Read", fmt.Sprintf(`{"file_path":%q}`, log))
			if read == nil || read.at("result.isError") != nil {
				return read
			}
			old := strings.TrimSpace(numbered.ReplaceAllString(read.at("result.content.0.text").String(), "")) + "\n"
			if way == 1 {
				return r.call(token, "Write", fmt.Sprintf(`{"file_path":%q,"content":%q}`, log, old+line+"\n"))
			}
			last := old[strings.LastIndex(old[:len(old)-1], "\n")+1:]
			return r.call(token, "Edit", fmt.Sprintf(`{"file_path":%q,"old_string":%q,"new_string":%q}`, log, last, last+line+"\n"))
		}

		acknowledged := make(chan string)
		var conflicts, unanswered atomic.Int32
		var all sync.WaitGroup
		tokens := make([]string, clients)
		for i := range tokens {
			tokens[i] = h.run("token", "create", fmt.Sprint("user", i))
		}
		for i, token := range tokens {
			all.Go(func() {
				// A line that was refused is tried again. One without an answer may be there or not.
				for done, n := 0, 0; done < each && !t.Failed(); {
					line := fmt.Sprintf("line-%d-%d.", i, n)
					switch answer := add(&replicas[i%len(replicas)], token, line, (i+done)%3); {
					case answer == nil:
						n++
						unanswered.Add(1)
					case answer.at("result.content") != nil && answer.at("result.isError") == nil:
						acknowledged <- line
						done, n = done+1, n+1
					case regexp.MustCompile(`changed since|has not been read`).Match(answer):
						conflicts.Add(1)
					default:
						t.Errorf("%s: %s", line, answer)
					}
				}
			})
		}
		go func() { all.Wait(); close(acknowledged) }()
		var lines []string
		for line := range acknowledged {
			if lines = append(lines, line); len(lines)%20 == 0 {
				victim := &replicas[len(lines)/20%len(replicas)]
				victim.kill()
				victim.start()
			}
		}

		times := map[string]int{}
		for line := range strings.FieldsSeq(h.run("memory", "show", log)) {
			if times[line]++; times[line] > 1 {
				t.Errorf("%s is there twice", line)
			}
		}
		for _, line := range lines {
			if times[line] == 0 {
				t.Errorf("%s was acknowledged, and is lost", line)
			}
		}
		t.Logf("%d lines acknowledged, %d stored, %d conflicts, %d requests unanswered", len(lines), len(times)-1, conflicts.Load(), unanswered.Load())
		if len(lines) != clients*each || conflicts.Load() == 0 || unanswered.Load() == 0 {
			t.Error("want every line acknowledged, some conflicts and some requests unanswered")
		}
		h.run("audit", "verify")
	})
}
