package wasm

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/runtime/internal/callerr"
)

func TestAPluginLoadsWhenUsedAndUnloadsWhenIdle(t *testing.T) {
	module := guest(t, "")
	onBothPaths(t, func(t *testing.T, e *Engine) {
		var loads atomic.Int32
		p := e.Plugin(Spec{idleAfter: 10 * time.Millisecond, Module: func() ([]byte, error) { loads.Add(1); return module, nil }})
		for round := range int32(3) {
			if loads.Load() != round {
				t.Fatalf("%d loads before round %d", loads.Load(), round)
			}
			host := newDoor(t, false)
			wait := begin(t.Context(), p, Call{Host: host}, "ask")
			<-host.arrived
			wantOutput(t, p, Call{}, "count", "", "1")
			eventually(t, "the spare instance is closed", func() bool { instances, loaded := idle(p); return loaded && len(instances) == 0 })
			host.open()
			testenv.Must(t, wait())
			eventually(t, "the plugin is unloaded", func() bool { _, loaded := idle(p); return !loaded })
		}
	})
}

func TestALoadOutlivesItsCallerAndIsTriedAgainAfterAFailure(t *testing.T) {
	t.Parallel()
	module, results := guest(t, ""), make(chan error, 1)
	p := newEngine(t).Plugin(Spec{Module: func() ([]byte, error) { return module, <-results }})
	results <- os.ErrNotExist
	wantError(t, fails(t, p, Call{}, "count", ""), os.ErrNotExist, "could not be loaded")

	ctx, cancel := context.WithCancel(t.Context())
	wait := begin(ctx, p, Call{}, "count")
	eventually(t, "the load has begun", func() bool { _, loaded := idle(p); return loaded })
	cancel()
	wantError(t, wait(), context.Canceled, "")
	results <- nil
	wantOutput(t, p, Call{}, "count", "", "1")
}

func TestClosingTheEngineLetsCallsFinish(t *testing.T) {
	t.Parallel()
	e, host := newEngine(t), newDoor(t, false)
	p := load(e, guest(t, ""), Spec{})
	wait := begin(t.Context(), p, Call{Host: host}, "ask")
	<-host.arrived
	e.Close()
	host.open()
	testenv.Must(t, wait())
	wantError(t, fails(t, p, Call{}, "count", ""), nil, "shutting down")
}

func TestTheCacheIsUsedMendedAndPruned(t *testing.T) {
	t.Parallel()
	dir, module := t.TempDir(), guest(t, "")
	stale, foreign := filepath.Join(dir, "v1-"+strings.Repeat("0", 64)), filepath.Join(dir, "other")
	for _, old := range []string{stale, foreign} {
		testenv.Must(t, errors.Join(os.Mkdir(old, 0o700), os.Chtimes(old, time.Unix(1, 0), time.Unix(1, 0))))
	}
	e := NewEngine(dir)
	defer e.Close()
	testenv.Must(t, e.Compile(t.Context(), module))
	if left, _ := os.ReadDir(dir); len(left) != 2 || left[0].Name() != "other" || left[1].Name() == filepath.Base(stale) {
		t.Errorf("the cache holds %v, want the new module and what is not ours", left)
	}
	sums, _ := filepath.Glob(filepath.Join(dir, "*", "*", "*.sum"))
	if len(sums) == 0 {
		t.Fatal("nothing was cached")
	}
	scratch := filepath.Join(filepath.Dir(sums[0]), "left.tmp")
	testenv.Must(t, errors.Join(os.Mkdir(scratch, 0o700), os.Chtimes(scratch, time.Unix(1, 0), time.Unix(1, 0))))
	callOnce := func() {
		p := load(e, module, Spec{})
		wantOutput(t, p, Call{}, "count", "", "1")
		p.Close()
	}
	for _, sum := range sums {
		file := strings.TrimSuffix(sum, ".sum")
		before, err := os.Stat(file)
		testenv.Must(t, err)
		callOnce()
		if after, err := os.Stat(file); err != nil || !after.ModTime().Equal(before.ModTime()) {
			t.Errorf("intact code was compiled again, with error %v", err)
		}
		damaged, err := os.ReadFile(file)
		testenv.Must(t, err)
		damaged[40] ^= 0x10 // among the offsets of functions, which wazero does not check
		testenv.Must(t, os.WriteFile(file, damaged, 0o600))
		callOnce()
		if now, err := os.ReadFile(file); err != nil || bytes.Equal(now, damaged) {
			t.Errorf("damaged code was kept, with error %v", err)
		}
	}
	if _, err := os.Stat(scratch); err == nil {
		t.Error("an old scratch folder was kept")
	}
	for _, unusable := range []string{"", sums[0]} {
		e := NewEngine(unusable)
		wantOutput(t, load(e, module, Spec{}), Call{}, "count", "", "1")
		e.Close()
	}
}

func TestCachedCodeDoesNotRunForADamagedPackage(t *testing.T) {
	t.Parallel()
	e, module := NewEngine(t.TempDir()), guest(t, "")
	defer e.Close()
	testenv.Must(t, e.Compile(t.Context(), module))
	plugin := func(damage error) *Plugin {
		return e.Plugin(Spec{
			Module: func() ([]byte, error) { return module, damage },
			Digest: func() string { return fmt.Sprintf("sha256:%x", sha256.Sum256(module)) },
		})
	}
	for range 2 { // The second time, an intact plugin has loaded the code.
		wantError(t, fails(t, plugin(os.ErrInvalid), Call{}, "count", ""), os.ErrInvalid, "could not be loaded")
		wantOutput(t, plugin(nil), Call{}, "count", "", "1")
	}
}

func TestAnOutlineNeverRunsInPlaceOfItsCode(t *testing.T) {
	t.Parallel()
	dir, module := t.TempDir(), guest(t, "")
	for range 3 {
		e := NewEngine(dir)
		wantOutput(t, load(e, module, Spec{}), Call{}, "count", "", "1")
		e.Close()
		code, _ := filepath.Glob(filepath.Join(dir, "*", "wazero-*", "*"))
		if len(code) != 2 {
			t.Fatalf("the cache holds %v, want the code and its checksum", code)
		}
		testenv.Must(t, os.Remove(code[0]))
	}
}

func TestCachedCodeHasItsData(t *testing.T) {
	t.Parallel()
	const text = `(data (i32.const 1100) "abcd") (data (i32.const 1102) "Z") (data (i32.const 1090) "under") (data (i32.const 1106) "!")
		%s (func (export "data") (local $block i64) (local $i i32) %s
			(local.set $block (call $alloc (i64.const 7)))
			(loop (call $store_u8 (i64.add (local.get $block) (i64.extend_i32_u (local.get $i))) (i32.load8_u offset=1100 (local.get $i)))
				(br_if 0 (i32.ne (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 7))))
			(call $output_set (local.get $block) (i64.const 7))
			(i32.store8 (i32.const 1100) (i32.const 0)))`
	for _, c := range []struct {
		data, code, want string
		image            bool
	}{
		{``, ``, "abZd\x00\x00!", true},
		{`(data $later "xy")`, `(memory.init $later (i32.const 1104) (i32.const 0) (i32.const 2))`, "abZdxy!", false},
		{`(data (i32.const 60000) "far")`, ``, "abZd\x00\x00!", false},
	} {
		dir, module := t.TempDir(), guest(t, fmt.Sprintf(text, c.data, c.code))
		for _, heapOnly := range []bool{false, false, true} {
			e := NewEngine(dir)
			e.heapOnly = heapOnly
			first, second := load(e, module, Spec{}), load(e, module, Spec{Stateful: true})
			for _, p := range []*Plugin{first, first, second} {
				wantOutput(t, p, Call{}, "data", "", c.want)
			}
			if first.program.compiled != second.program.compiled || (first.program.image != nil) != c.image {
				t.Errorf("%s: the plugins have code of their own, or having an image is not %v", c.data, c.image)
			}
			e.Close()
		}
	}
}

func TestACommandNeedsNoChange(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "cli.wasm")
	build := exec.CommandContext(t.Context(), "go", "build", "-trimpath", "-buildvcs=false", "-o", path, "./testdata/cli")
	build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	testenv.Output(t, build)
	module, err := os.ReadFile(path)
	testenv.Must(t, err)
	if info, err := Inspect(module); err != nil || !info.Command || info.ABI != Plain {
		t.Errorf("Inspect gave %+v and error %v", info, err)
	}
	for _, heapOnly := range []bool{false, true} {
		e := newEngine(t)
		e.heapOnly = heapOnly
		p := load(e, module, Spec{Mounts: []string{"/workspace", "/"}, Limits: Limits{Memory: 32 << 20, Output: 1 << 20, Log: 600}})
		call := Call{Host: &testHost{files: folder(t, "a", "a file")}}
		for _, c := range []struct {
			args []string
			want Exit
		}{
			{[]string{"args", "two words", "", "$HOME"}, Exit{Stdout: []byte(`["cli" "args" "two words" "" "$HOME"] []`)}},
			{[]string{"cat"}, Exit{Stdout: []byte("in\x00\xff")}},
			{[]string{"cat", "/workspace/a"}, Exit{Stdout: []byte("a file")}},
			{[]string{"cat", "a"}, Exit{Stdout: []byte("a file")}},
			{[]string{"cat", "b"}, Exit{Code: 3, Stderr: []byte("open b: No such file or directory")}},
			{[]string{"complain"}, Exit{Stderr: bytes.Repeat([]byte("no\n"), 200)}},
		} {
			got, err := p.Run(t.Context(), call, append([]string{"cli"}, c.args...), []byte("in\x00\xff"))
			if err != nil || fmt.Sprint(got) != fmt.Sprint(c.want) {
				t.Errorf("%q gave %d, %q, %q and error %v", c.args, got.Code, got.Stdout, got.Stderr, err)
			}
		}
		for argument, kind := range map[string]error{"yes": callerr.ErrOutput, "hoard": callerr.ErrMemory} {
			_, err = p.Run(t.Context(), call, []string{"cli", argument}, nil)
			wantError(t, err, kind, "limit")
		}
		_, err = p.Run(t.Context(), call, []string{"cli", "args", "a\x00b"}, nil)
		wantError(t, err, nil, "NUL")
		_, err = load(e, module, Spec{Limits: Limits{Timeout: 100 * time.Millisecond}}).Run(t.Context(), call, []string{"cli", "spin"}, nil)
		wantError(t, err, callerr.ErrTimeout, "100ms")
	}
	_, err = load(newEngine(t), guest(t, ""), Spec{}).Run(t.Context(), Call{}, nil, nil)
	wantError(t, err, ErrNoExport, "_start")
}
