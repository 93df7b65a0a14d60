package upkeep

import (
	"archive/zip"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/halter/halter/internal/atomicfile"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/internal/version"
)

// Backup writes the home to a new file that only its owner can read. The notes say which secrets the backup holds,
// and what it lacks.
func Backup(ctx context.Context, home config.Home, file string) (notes []string, err error) {
	if !absent(file) {
		return nil, hint.With(fmt.Errorf("%s already exists", file), "name a new file; a backup never replaces one")
	}
	if absent(home.Config) && absent(home.Database()) {
		return nil, hint.With(fmt.Errorf("there is nothing to back up in %s", home.Data), "check HALTER_HOME, and that this is the user who runs halter")
	}
	p := &packer{ctx: ctx}
	err = atomicfile.StreamPrivate(file, func(w io.Writer) error {
		p.archive = zip.NewWriter(w)
		return cmp.Or(p.home(home), p.archive.Close())
	})
	if p.archive == nil { // the file could not even be created
		return nil, hint.With(fmt.Errorf("cannot write %s: %w", file, errors.Unwrap(err)), "name a file in a folder that you can write")
	} else if err != nil {
		return nil, hint.Default(fmt.Errorf("no backup was written: %w", err), "check that the file's disk has room, and the home with: halter doctor")
	}
	if !absent(home.MasterKey()) {
		p.note("it holds the master key and is not encrypted: whoever reads it has every stored secret")
	}
	return p.notes, nil
}

func (p *packer) home(home config.Home) error {
	var c *config.Config
	// Locking the home keeps the config, the lock file and the packages consistent with each other. The rest may take
	// long, so it is copied afterwards, and installs need not wait for it.
	err := home.Hold(p.ctx, func(state *config.State) error {
		c = state.Config
		return cmp.Or(p.config(home, c), p.file(dataPart+"/store/version", filepath.Join(home.Store(), "version")),
			p.data(home, "store/blobs"), p.data(home, "signatures"), p.data(home, "configs"))
	})
	if err != nil {
		return err
	}
	// Read the master key after the database's snapshot. The key is made before the first secret is stored, so a key
	// that is read afterwards decrypts every secret in the snapshot.
	if err := cmp.Or(p.database(home, c), p.file(configPart+"/master.key", home.MasterKey()),
		p.data(home, "workspaces"), p.data(home, "plugin-homes")); err != nil {
		return err
	}
	if os.Getenv("HALTER_MASTER_KEY") != "" {
		p.note("the key in HALTER_MASTER_KEY is not in the backup, and stored secrets need it")
	}
	for _, profile := range c.Sandboxes {
		if config.EngineNamed(profile.Engine).UsesVolumes {
			p.note("workspaces on Kubernetes are not in the backup: back up their volumes")
			break
		}
	}
	now := time.Now().UTC()
	entry, err := p.archive.CreateHeader(&zip.FileHeader{Name: manifestName, Modified: now})
	if err != nil {
		return err
	}
	return json.NewEncoder(entry).Encode(manifest{format, version.Number, now, p.notes})
}

// config adds the config, the lock file, the trusted keys, and the other files in the config's folder that the
// config names.
func (p *packer) config(home config.Home, c *config.Config) error {
	if err := cmp.Or(p.file(configPart+"/halter.yaml", home.Config), p.file(configPart+"/halter.lock", home.Lock())); err != nil {
		return err
	}
	if home.Config != ownConfig(home) && !absent(ownConfig(home)) {
		p.note("the home's own %s is not in the backup; %s takes its place", ownConfig(home), home.Config)
	}
	fixed := home.Private(&config.Config{})
	for _, named := range slices.Compact(slices.Sorted(slices.Values(home.Private(c)))) {
		if slices.Contains(fixed, named) || named == home.MasterKey() {
			continue
		}
		relative, err := filepath.Rel(filepath.Dir(home.Config), named)
		if name := configPart + "/" + filepath.ToSlash(relative); err != nil || !allowedInBackup(name) || absent(named) {
			p.note("the config names %s, which is not in the backup", named)
		} else if err := p.file(name, named); err != nil {
			return err
		}
	}
	return nil
}

const snapshotPrefix = ".snapshot-"

// sweepSnapshots removes the copies of the database that were left behind by backups that were killed.
func sweepSnapshots(home config.Home) {
	entries, _ := readDirIfExists(home.Data) // the backup itself will say what is wrong with the folder
	for _, entry := range entries {
		if path := filepath.Join(home.Data, entry.Name()); strings.HasPrefix(entry.Name(), snapshotPrefix) && isAbandoned(path) {
			_ = os.RemoveAll(path)
		}
	}
}

func (p *packer) database(home config.Home, c *config.Config) error {
	sweepSnapshots(home)
	if url := cmp.Or(home.DatabaseURL, c.Database); url != "" {
		p.note("the database is PostgreSQL, so secrets, logins, memories, runs, tokens and the audit trail are not in the backup: use pg_dump %s", printable.Word(url.String()))
		return nil
	}
	scratch, err := os.MkdirTemp(home.Data, snapshotPrefix)
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	db, snapshot := store.Open(home, c), filepath.Join(scratch, "halter.db")
	taken, err := db.Snapshot(p.ctx, snapshot)
	if err = cmp.Or(err, db.Close()); err != nil || !taken {
		return err
	}
	return cmp.Or(os.Chmod(snapshot, 0o600), p.file(dataPart+"/halter.db", snapshot))
}

func (p *packer) data(home config.Home, folder string) error {
	root, err := os.OpenRoot(filepath.Join(home.Data, folder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer root.Close()
	return p.folder(path.Join(dataPart, folder), root)
}
