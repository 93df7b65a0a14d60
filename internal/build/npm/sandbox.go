package npm

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/halter/halter/internal/build/interpreter"
	"github.com/halter/halter/internal/message/printable"
)

// platformKeys are the keys of package.json that limit where a package runs, in the order of [Options.Platform].
var platformKeys = []string{"os", "cpu", "libc"}

// forOtherPlatform reports whether a package is for one platform, and that is not the given one, which may be empty.
func (m *Manifest) forOtherPlatform(platform []string) bool {
	if len(platform) != len(platformKeys) {
		return m.forOnePlatform
	}
	for j, allowed := range m.platforms {
		listsSome := slices.ContainsFunc(allowed, func(value string) bool { return !strings.HasPrefix(value, "!") && value != "any" })
		if slices.Contains(allowed, "!"+platform[j]) || listsSome && !slices.Contains(allowed, platform[j]) {
			return true
		}
	}
	return false
}

// Complete does what npm does after it has unpacked a tree in dir: it links the packages' commands, and runs their
// install scripts. Those run in a sandbox that has no network, and that must show dir as /package. The script of
// the package in the folder own runs last, since it may use what the others have built.
//
// Many scripts only send telemetry or download something optional, so a script that fails gives a warning.
func (t *Tree) Complete(ctx context.Context, run interpreter.Sandbox, dir, own string) (warnings []string, err error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	var scripted []string
	for _, p := range t.Packages {
		m, err := ReadManifest(filepath.Join(dir, filepath.FromSlash(p.Path)))
		if err != nil {
			continue // Node can load a package that has no valid package.json.
		}
		linkCommands(root, p.Path, m.Bins)
		if _, err := root.Stat(path.Join(p.Path, "binding.gyp")); err == nil || m.hasInstallScript {
			scripted = append(scripted, p.Path)
		}
	}
	if j := slices.Index(scripted, own); j >= 0 {
		scripted = append(slices.Delete(scripted, j, j+1), own)
	}
	for _, folder := range scripted {
		// node-gyp would download Node's headers, which are also installed beside Node itself.
		const rebuild = `export npm_config_nodedir="$(node -p 'path.resolve(process.execPath, "../..")')"; exec npm rebuild --prefix . --offline --logs-max=0 --no-update-notifier --loglevel=error "./$1"`
		output, err := run(ctx, interpreter.Command{Argv: []string{"sh", "-c", rebuild, "sh", folder}})
		if err != nil && (ctx.Err() != nil || output == "") {
			return nil, err
		} else if err != nil {
			warnings = append(warnings, fmt.Sprintf("the install script of %s failed in its sandbox, which has no network, so parts of the server may not work: %.600s",
				printable.Word(strings.TrimPrefix(folder, "node_modules/")), scriptOutput(output)))
		}
	}
	return warnings, nil
}

// scriptOutput returns on one line what a failed script printed, without npm's own remarks.
func scriptOutput(output string) string {
	remark := regexp.MustCompile(`(?m)^npm (error|ERR!)( (code|path|command failed|Log files|A complete log|You can rerun).*)?`)
	return printable.Line(strings.Join(strings.Fields(remark.ReplaceAllString(output, "")), " "))
}

// linkCommands links a package's commands into the .bin beside it. Like npm, it skips one whose name is taken or whose
// file is missing.
func linkCommands(root *os.Root, folder string, bins map[string]string) {
	at := strings.LastIndex(folder, "node_modules/") + len("node_modules/")
	for _, name := range slices.Sorted(maps.Keys(bins)) {
		file := path.Clean("/" + strings.ReplaceAll(bins[name], `\`, "/"))
		if info, err := root.Stat(folder + file); err == nil && info.Mode().IsRegular() && validWord(name) {
			_ = errors.Join(root.Chmod(folder+file, 0o755), root.MkdirAll(folder[:at]+".bin", 0o755), root.Symlink("../"+folder[at:]+file, folder[:at]+".bin/"+name))
		}
	}
}

// HasNativeCode reports whether a folder holds an addon or a compiled program, which ties it to one platform.
func HasNativeCode(dir string) (found bool, err error) {
	err = filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		if found = filepath.Ext(name) == ".node" || filepath.Ext(name) == "" && isELF(name); found {
			return fs.SkipAll
		}
		return nil
	})
	return found, err
}

func isELF(name string) bool {
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	var magic [4]byte
	_, err = file.Read(magic[:])
	return err == nil && string(magic[:]) == "\x7fELF"
}
