//go:build unix

package project

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/test/testenv"
)

// lay writes executable files in a new home folder, and returns it. A text that begins with "-> " makes a link.
func lay(t *testing.T, files map[string]string) string {
	home := realPath(t.TempDir())
	for name, text := range files {
		path := filepath.Join(home, name)
		testenv.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, ok := strings.CutPrefix(text, "-> "); ok {
			testenv.Must(t, os.Symlink(filepath.Join(home, target), path))
		} else {
			testenv.Must(t, os.WriteFile(path, []byte(text), 0o755))
		}
	}
	testenv.Must(t, os.MkdirAll(filepath.Join(home, "shop"), 0o755))
	t.Setenv("HOME", home)
	for _, variable := range []string{"PYENV_ROOT", "NVM_DIR", "RUSTUP_HOME", "CARGO_HOME", "XDG_CONFIG_HOME"} {
		t.Setenv(variable, "")
	}
	return home
}

// proposalFor begins a proposal for the folder shop.
func proposalFor(t *testing.T, home string, unread bool) *Proposal {
	dir := filepath.Join(home, "shop")
	files, err := openFiles(dir)
	testenv.Must(t, err)
	t.Cleanup(func() { _ = files.Close() })
	return &Proposal{
		Name: "shop", Dir: dir, choices: Choices{Unread: unread}, home: config.Home{Data: t.TempDir()}, state: &config.State{Config: &config.Config{}},
		managed: &config.Managed{}, files: files, tools: toolsOutside([]string{dir}), reasons: map[Change]string{},
	}
}

func programNamed(name string) program {
	for _, l := range languages {
		if i := slices.IndexFunc(l.programs, func(p program) bool { return p.name == name }); i >= 0 {
			return l.programs[i]
		}
	}
	panic(name)
}

func TestOnlyAToolchainsOwnFoldersAreGranted(t *testing.T) {
	const script = "#!/bin/sh\n"
	for name, c := range map[string]struct {
		program, onPath string
		files           map[string]string
		folders, bin    string
	}{
		"pyenv":  {"python3", ".pyenv/shims", map[string]string{".pyenv/shims/python3": script}, ".pyenv", ".pyenv/shims"},
		"rustup": {"cargo", ".cargo/bin", map[string]string{".cargo/bin/rustup": script, ".cargo/bin/cargo": "-> .cargo/bin/rustup", ".rustup/a": ""}, ".rustup .cargo/bin", ".cargo/bin"},
		"conda":  {"python3", "c/envs/a/bin", map[string]string{"c/envs/a/bin/python3": script, "c/envs/a/conda-meta/history": ""}, "c/envs/a", "c/envs/a/bin"},
		"a link": {"go", "bin", map[string]string{"bin/go": "-> sdk/go/bin/go", "sdk/go/bin/go": script, "sdk/go/pkg/tool/a": ""}, "sdk/go", "sdk/go/bin"},
		"a wrapper": {"node", "shims", map[string]string{
			"shims/node": script + "echo $HOME/installs/22/bin/node", "installs/22/bin/node": script, "installs/22/lib/node_modules/a": "",
		}, "installs/22", "installs/22/bin"},
		"a script among dotfiles": {"node", "dotfiles/bin", map[string]string{"dotfiles/bin/node": script}, "dotfiles/bin/node", "dotfiles/bin"},
		".local holds keyrings":   {"node", ".local/bin", map[string]string{".local/bin/node": script, ".local/lib/node_modules/a": ""}, ".local/bin/node", ".local/bin"},
		"among other scripts":     {"uv", "bin", map[string]string{"bin/uv": script, "bin/uvx": script, "bin/deploy": script}, "bin/uv bin/uvx", "bin"},
		"rustup among them":       {"cargo", "bin", map[string]string{"bin/rustup": script, "bin/cargo": "-> bin/rustup", ".rustup/a": ""}, ".rustup bin/cargo bin/rustup", "bin"},
		"a link of another name":  {"uv", "bin", map[string]string{"bin/uv": "-> Downloads/uv-1", "Downloads/uv-1": script}, "bin/uv Downloads/uv-1", "bin"},
		"npm's own links": {"pnpm", "g/bin", map[string]string{
			"g/bin/pnpm": "-> g/lib/node_modules/pnpm/bin/pnpm.cjs", "g/lib/node_modules/pnpm/bin/pnpm.cjs": script, "g/lib/node_modules/pnpm/package.json": "",
		}, "g/bin g/lib/node_modules/pnpm", "g/bin"},
		"the home folder":         {"node", "", map[string]string{"node": script}, "", ""},
		"the project's own":       {"python3", "shop/.venv/bin", map[string]string{"shop/.venv/bin/python3": "-> p/bin/python3", "p/bin/python3": script}, "", ""},
		"a link into the project": {"node", "bin", map[string]string{"bin/node": "-> shop/node", "shop/node": script}, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			home := lay(t, c.files)
			t.Setenv("PATH", filepath.Join(home, c.onPath))
			got := proposalFor(t, home, true).tools.locate(t.Context(), programNamed(c.program))
			short := strings.NewReplacer(home+"/", "").Replace
			if folders := short(strings.Join(got.folders, " ")); folders != c.folders || short(got.bin) != c.bin {
				t.Errorf("got the folders %q and %q on PATH, want %q and %q", folders, got.bin, c.folders, c.bin)
			}
		})
	}
}

func TestAProjectsHostsNeedAReader(t *testing.T) {
	home := lay(t, map[string]string{
		"shop/requirements.txt":      "\ufeff--index-url https://me:hunter2@pip.example.com/simple\r\n# -i https://comment.example.com\r\n-f http://169.254.169.254/\r\n",
		"shop/web/yarn.lock":         `  resolved "https://yarn.example.com/a.tgz"`,
		"shop/.cargo/config.toml":    `index = "sparse+https://crates.example.com:8443/"`,
		"shop/pyproject.toml":        "[project.urls]\nHomepage = \"https://home.example.com\"\n",
		"shop/node_modules/a/.npmrc": "registry=https://dependency.example.com",
		"shop/.npmrc":                "-> outside",
		"outside":                    "registry=https://outside.example.com",
		"shop/.env":                  "DATABASE_URL=postgresql+psycopg://me:hunter2@db.example.com/shop\nCACHE=redis://127.0.0.1:7000\n",
	})
	for unread, want := range map[bool][]string{true: nil, false: {"yarn.example.com", "pip.example.com", "crates.example.com:8443"}} {
		p := proposalFor(t, home, unread)
		p.addNamedHosts()
		notes := strings.Join(p.Notes, "\n")
		if !slices.Equal(p.profile.Hosts, want) || len(p.Notes)+len(want) != 6 || strings.Contains(notes, "hunter2") ||
			!strings.Contains(notes, "--host db.example.com:5432") || !strings.Contains(notes, "--host localhost:7000") {
			t.Errorf("with unread %v, the hosts are %v, and the notes:\n%s", unread, p.profile.Hosts, notes)
		}
	}
}

func TestCargosOwnSettingsNameItsHosts(t *testing.T) {
	home := lay(t, map[string]string{
		".cargo/config.toml": "[source.crates-io]\nreplace-with = 'mirror'\n[source.mirror]\nregistry = 'sparse+https://me:hunter2@index.example.com/'\n[registry]\ntoken = 'hunter2'\n",
		".cargo/registry/index/index.example.com-0123456789abcdef/config.json": `{"dl": "https://files.example.com/{crate}"}`,
		".cargo/registry/index/other.example.com-0123456789abcdef/config.json": `{"dl": "https://other.example.com"}`,
	})
	p := proposalFor(t, home, true)
	p.addCargo(t.Context())
	want := dotfileHeading + "source.\"crates-io\".replace-with = \"mirror\"\nsource.\"mirror\".registry = \"sparse+https://index.example.com/\"\n"
	if got := p.profile.Dotfiles[".cargo/config.toml"]; got != want || !slices.Equal(p.profile.Hosts, []string{"index.example.com", "files.example.com"}) {
		t.Errorf("the hosts are %v, and the config:\n%s", p.profile.Hosts, got)
	}
}

func TestRealToolsReportTheirDefaultHosts(t *testing.T) {
	testenv.Program(t, "cargo")
	testenv.Program(t, "python3")
	t.Setenv("CARGO_HOME", t.TempDir())
	t.Setenv("PIP_CONFIG_FILE", os.DevNull)
	t.Setenv("PIP_INDEX_URL", "")
	t.Setenv("PIP_EXTRA_INDEX_URL", "")
	dir := t.TempDir()
	testenv.Must(t, os.Mkdir(filepath.Join(dir, "shop"), 0o755))
	p := proposalFor(t, dir, true)
	p.addCargo(t.Context())
	p.addPython(t.Context())
	var reasons []string
	for _, host := range p.profile.Hosts {
		reasons = append(reasons, p.reasons[Change{Kind: "host", Value: host}])
	}
	if !slices.Equal(reasons, []string{"Cargo's default registry", "pip's index-url", "the files of pip's index-url"}) {
		t.Errorf("the hosts are %v, and the notes %q", p.profile.Hosts, p.Notes)
	}
}

func TestAnEditedDotfileIsKept(t *testing.T) {
	edited := map[string]string{".npmrc": "registry=mine\n"}
	p := &Proposal{profile: config.Sandbox{Dotfiles: maps.Clone(edited)}}
	if p.setDotfile(".npmrc", "registry=new"); !maps.Equal(p.profile.Dotfiles, edited) {
		t.Errorf("the files are %q", p.profile.Dotfiles)
	}
}

func TestWhatTheAdministratorForbidsIsLeftOut(t *testing.T) {
	p := proposalFor(t, lay(t, map[string]string{"shop/Procfile": "web: a --port 3000\napi: b --port 8000\nc: --port 3000"}), true)
	p.managed.Ports = []int{8000}
	if p.addPorts(); !slices.Equal(p.profile.Ports, []int{8000}) || len(p.Notes) != 1 {
		t.Errorf("the ports are %v, and the notes %q", p.profile.Ports, p.Notes)
	}
}

func TestARewrittenRemoteIsRewrittenInTheSandboxToo(t *testing.T) {
	home := lay(t, map[string]string{".gitconfig": "[url \"git@git.example.com:\"]\npushInsteadOf = https://git.example.com/\n"})
	git := func(args ...string) string {
		return testenv.Output(t, exec.Command(testenv.Program(t, "git"), append([]string{"-C", filepath.Join(home, "shop")}, args...)...))
	}
	git("init", "-q")
	git("remote", "add", "origin", "https://git.example.com/shop.git")
	p := proposalFor(t, home, true)
	p.addGit(t.Context())
	testenv.Must(t, os.WriteFile(filepath.Join(home, ".gitconfig"), []byte(p.profile.Dotfiles[".config/git/config"]), 0o600))
	if got := git("remote", "get-url", "--push", "origin"); got != "git@git.example.com:shop.git" {
		t.Errorf("git would push to %s", got)
	}
}

func FuzzSSHHostOf(f *testing.F) {
	for address, want := range map[string]string{
		"git@example.com:a/b.git": "example.com", "example.com:/srv/a": "example.com", "ssh://git@example.com:2222/a": "example.com:2222", "git@[::1]:a": "[::1]",
		"https://example.com/a": "", "../a:b": "", "/srv/a.git": "", `C:\src\a`: "", "ext::sh -c id": "", "file:///a": "",
	} {
		if f.Add(address); sshHostOf(address) != want {
			f.Errorf("the host of %s is %q, want %q", address, sshHostOf(address), want)
		}
	}
	f.Fuzz(func(t *testing.T, address string) {
		if host, err := config.SSHHost(sshHostOf(address)); err == nil && len(config.SSHAddresses([]string{host})) != 1 {
			t.Errorf("%q has no address", host)
		}
	})
}
