package promises_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/registry"
)

// tooNew is what halter says of anything that [newer] has changed.
var tooNew = []string{"9, and this halter reads", "upgrade halter"}

// newer gives a stored text's first version a higher number of the same length.
func newer(t *testing.T, text string) string {
	at := regexp.MustCompile(`(?:^|"format": ?)(\d)`).FindStringSubmatchIndex(text)
	if at == nil {
		t.Fatalf("there is no version in %.200q", text)
	}
	return text[:at[2]] + "9" + text[at[3]:]
}

// withNewer runs a function while the files that match a pattern have a newer version.
func (s sample) withNewer(t *testing.T, pattern string, run func()) {
	files, _ := filepath.Glob(s.path(pattern))
	for _, file := range files {
		text := read(t, file)
		testenv.Must(t, os.WriteFile(file, []byte(newer(t, text)), 0o600))
		defer func() { testenv.Must(t, os.WriteFile(file, []byte(text), 0o600)) }()
	}
	run()
}

// The ledger, the way back from an import and a module's JavaScript are made newer where their samples are used.
func TestWhatANewerReleaseStoredIsRefused(t *testing.T) {
	s := unpack(t, "testdata/servers-1.zip")
	file := func(pattern string, args ...string) func(home) {
		return func(h home) {
			sample(h.dir).withNewer(h.t, pattern, func() { refuses(h.t, h.command(args...), tooNew...) })
		}
	}
	for name, check := range map[string]func(home){
		"lock":       file("halter.lock", "list"),
		"store":      file("store/version", "inspect", "noted"),
		"signatures": file("signatures/*.json", "inspect", "keyed"),
		"config": func(h home) {
			sample(h.dir).write(h.t, "halter.yaml", "format: 9\nunknown: true\n")
			refuses(h.t, h.command("list"), tooNew...)
		},
		"database": func(h home) {
			h.execute("INSERT INTO schema_version (version_id, is_applied) VALUES (999, 1)")
			refuses(h.t, h.command("audit"), tooNew...)
		},
		"login": func(h home) {
			newSite(h.t, false)
			h.execute(`UPDATE logins SET note = '{"format":9}' WHERE plugin = 'private'`)
			refuses(h.t, h.command("call", "private-whoami"), tooNew...)
		},
		"previous version": func(h home) {
			dir, lock := sample(h.dir), read(h.t, s.path("home/halter.lock"))
			blob := func(digest string) string { return "store/blobs/" + strings.Replace(digest, ":", "/", 1) }
			digest := gjson.Get(lock, "plugins.noted.previous").Str
			record := newer(h.t, read(h.t, dir.path(blob(digest))))
			dir.write(h.t, blob(registry.Digest([]byte(record))), record)
			dir.write(h.t, "halter.lock", strings.Replace(lock, digest, registry.Digest([]byte(record)), 1))
			refuses(h.t, h.command("rollback", "noted", "--yes"), tooNew...)
		},
		"package": func(h home) {
			metadata := newer(h.t, read(h.t, unpack(h.t, "testdata/javascript-1.zip").path("notes.json")))
			reference := publish(h.t, sample(h.t.TempDir()).serveRegistry(h)+":1", []byte(emptyModule), metadata)
			refuses(h.t, h.command("add", reference, "--unsigned", "--yes"), tooNew...)
		},
		"bundle": func(h home) {
			s.withNewer(h.t, "sample.bundle", func() {
				refuses(h.t, h.command("bundle", "inspect", s.path("sample.bundle"), "--key", s.path("vetter.pub")), tooNew...)
			})
		},
		"backup": func(h home) {
			backup := unpack(h.t, s.path("sample.backup"))
			backup.withNewer(h.t, "halter-backup.json", func() { backup.pack(h.t, s.path("newer.backup")) })
			refuses(h.t, newHome(h.t).command("restore", s.path("newer.backup")), tooNew...)
		},
	} {
		t.Run(name, func(t *testing.T) { check(s.home(t)) })
	}
}
