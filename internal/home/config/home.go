// Package config finds halter's home, and reads and changes halter.yaml together with its lock.
package config

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/halter/halter/internal/format/textfile"
	"github.com/halter/halter/internal/message/hint"
)

// A Home says where halter keeps things. All paths are absolute.
type Home struct {
	Config string // halter.yaml; the lock lies beside it
	Own    string // the user's config folder, which --config does not move
	Data   string // the database, the package store and private workspaces
	Cache  string // files that halter can rebuild
	// Managed is the administrator's managed.yaml. No flag or variable moves it.
	Managed string
	// DatabaseURL, if set, overrides the database in halter.yaml.
	DatabaseURL DatabaseURL

	keyFile, databaseFile string // as the environment names them
}

// Locate returns the home in dir, else in $HALTER_HOME, else in the platform's folders. If file is set, it is used as
// halter.yaml. The current folder is never searched: a cloned repository must not grant itself anything.
func Locate(dir, file string) (Home, error) {
	home, err := locate(cmp.Or(dir, os.Getenv("HALTER_HOME")))
	if err != nil {
		return Home{}, hint.With(fmt.Errorf("cannot find a folder for halter's files: %w", err), "set HALTER_HOME")
	}
	home.Config, home.Managed = filepath.Join(home.Own, "halter.yaml"), managedPath()
	for variable, path := range map[string]*string{"HALTER_MASTER_KEY_FILE": &home.keyFile, "HALTER_DATABASE_FILE": &home.databaseFile} {
		if named := os.Getenv(variable); named != "" && err == nil {
			*path, err = Absolute(named, "")
		}
	}
	if home.databaseFile != "" && err == nil {
		home.DatabaseURL, err = readDatabaseURL(home.databaseFile)
	}
	if err != nil {
		return Home{}, err
	}
	if file != "" {
		if home.Config, err = Absolute(file, ""); err != nil {
			return Home{}, err
		}
		if info, err := os.Stat(home.Config); err != nil {
			return Home{}, hint.With(fmt.Errorf("cannot read the config: %w", err), "check the path, or start with an empty file")
		} else if info.IsDir() {
			return Home{}, hint.With(fmt.Errorf("the config %s is a folder", home.Config), "name the file, such as %s", filepath.Join(file, "halter.yaml"))
		}
	}
	return home, nil
}

func locate(dir string) (Home, error) {
	if dir != "" {
		dir, err := Absolute(dir, "")
		return Home{Own: dir, Data: dir, Cache: filepath.Join(dir, "cache")}, err
	}
	own, err := os.UserConfigDir()
	if err != nil {
		return Home{}, err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return Home{}, err
	}
	data := own
	if runtime.GOOS != "darwin" && runtime.GOOS != "windows" {
		if data = os.Getenv("XDG_DATA_HOME"); !filepath.IsAbs(data) {
			data, err = Absolute("~/.local/share", "")
		}
	}
	return Home{Own: filepath.Join(own, "halter"), Data: filepath.Join(data, "halter"), Cache: filepath.Join(cache, "halter")}, err
}

// Absolute expands a leading ~. A relative path starts at base, or at the current folder if base is empty.
func Absolute(path, base string) (string, error) {
	if path == "~" || strings.HasPrefix(path, "~/") || strings.HasPrefix(path, "~"+string(filepath.Separator)) {
		dir, err := os.UserHomeDir()
		return filepath.Join(dir, path[1:]), err
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(base, path)
	}
	return filepath.Abs(path)
}

// Inside reports whether path is dir or lies below it. It compares them as text, and follows no link.
func Inside(path, dir string) bool {
	rest, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rest)
}

// Resolve makes a path from halter.yaml absolute. A relative path starts at that file's folder.
func (h Home) Resolve(path string) (string, error) { return Absolute(path, filepath.Dir(h.Config)) }

// Lock returns the path of halter.lock.
func (h Home) Lock() string { return filepath.Join(filepath.Dir(h.Config), "halter.lock") }

// Store returns the folder of the package store.
func (h Home) Store() string { return filepath.Join(h.Data, "store") }

// NPMCache returns the folder that keeps the tarballs of npm packages.
func (h Home) NPMCache() string { return filepath.Join(h.Cache, "npm") }

// Trees returns the folder that keeps the unpacked files of servers that run in a sandbox.
func (h Home) Trees() string { return filepath.Join(h.Cache, "trees") }

// PluginHomes returns the folder that holds the private folders of a plugin, one for each user.
func (h Home) PluginHomes(plugin string) string { return filepath.Join(h.Data, "plugin-homes", plugin) }

// Database returns the path of the SQLite database.
func (h Home) Database() string { return filepath.Join(h.Data, "halter.db") }

// MasterKey returns the path of the key that encrypts stored secrets.
func (h Home) MasterKey() string { return cmp.Or(h.keyFile, filepath.Join(h.Own, "master.key")) }

// Private returns the paths that no tool may see: the home, and each file that c relies on.
func (h Home) Private(c *Config) []string {
	named := append([]string{h.keyFile, h.databaseFile}, c.CAFiles...)
	for _, trust := range c.Trust {
		named = append(named, trust.Key, trust.Root)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Secrets)) {
		secret := c.Secrets[name]
		named = append(named, secret.File)
		if len(secret.Command) > 0 && filepath.Base(secret.Command[0]) != secret.Command[0] {
			named = append(named, secret.Command[0])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Sandboxes)) {
		named = append(named, c.Sandboxes[name].Kubeconfig, c.Sandboxes[name].SSHKey)
	}
	private := []string{h.Own, h.Data, h.Cache, h.Config, h.Lock(), h.journal()}
	for _, name := range named {
		if path, err := h.Resolve(name); name != "" && err == nil {
			private = append(private, path)
		}
	}
	return private
}

// Authorities returns the machine's certificate authorities and those of c, or nil if c adds none.
func (h Home) Authorities(c *Config) (*x509.CertPool, error) {
	load, err := h.LazyAuthorities(c)
	if err != nil {
		return nil, err
	}
	return load(), nil
}

// LazyAuthorities is like [Home.Authorities]. It reads and checks the files of c at once, but leaves the machine's
// authorities, which are slow to read, until the returned function is called.
func (h Home) LazyAuthorities(c *Config) (func() *x509.CertPool, error) {
	const largest = 4 << 20
	var texts [][]byte
	for _, name := range c.CAFiles {
		text, err := h.ReadText(name, largest)
		if err == nil && !x509.NewCertPool().AppendCertsFromPEM(text) {
			err = fmt.Errorf("%s holds no certificate in PEM", name)
		}
		if err != nil {
			return nil, hint.With(err, "mend ca_files in %s", h.Config)
		}
		texts = append(texts, text)
	}
	return sync.OnceValue(func() *x509.CertPool {
		if len(texts) == 0 {
			return nil
		}
		pool, err := x509.SystemCertPool()
		if err != nil {
			pool = x509.NewCertPool()
		}
		for _, text := range texts {
			pool.AppendCertsFromPEM(text)
		}
		return pool
	}), nil
}

// ReadText reads a text file that halter.yaml names, as UTF-8 with LF line ends.
func (h Home) ReadText(name string, limit int64) ([]byte, error) {
	path, err := h.Resolve(name)
	if err != nil {
		return nil, err
	}
	data, err := textfile.ReadAtMost(path, limit)
	if err != nil {
		return nil, err
	}
	text, _, err := textfile.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return []byte(text), nil
}

// journal returns the path of the file that holds a change until both the config and the lock have been written.
func (h Home) journal() string { return filepath.Join(filepath.Dir(h.Config), ".halter.journal") }
