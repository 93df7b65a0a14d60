package upkeep

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/logins"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/registry"
)

// A stage is a folder in which a part of a backup is unpacked. It lies inside its target folder, because the
// target may be a separate volume, and files can be renamed only within a volume.
const configStage, dataStage = ".restoring-config", ".restoring-data"

// Restore fills an empty home from a backup, completely or not at all, and returns the backup's notes.
func Restore(ctx context.Context, home config.Home, file string) (notes []string, err error) {
	archive, err := zip.OpenReader(file)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil, err
	} else if err != nil {
		return nil, notABackup(file, err)
	}
	defer archive.Close()
	m, entries, err := readIndex(file, &archive.Reader)
	if err = cmp.Or(err, checkEmpty(home)); err != nil {
		return nil, err
	}
	if err := home.Hold(ctx, func(*config.State) error { return restore(ctx, home, entries) }); err != nil {
		return nil, hint.Default(fmt.Errorf("nothing was restored from %s: %w", file, err), "check that the file is whole, and that this user can write to %s", home.Data)
	}
	return append(m.Notes, checkKey(ctx, home)...), nil
}

// checkKey returns a note if the master key that is in force does not open the restored secrets.
func checkKey(ctx context.Context, home config.Home) []string {
	if absent(home.Database()) {
		return nil
	}
	db := store.Open(home, &config.Config{})
	defer db.Close()
	const note = "the master key in use here does not open %d of the restored %s; check HALTER_MASTER_KEY and HALTER_MASTER_KEY_FILE"
	vault := secrets.Open(home, db, nil)
	if unreadable, _ := vault.Unreadable(ctx); len(unreadable) > 0 {
		return []string{fmt.Sprintf(note, len(unreadable), "secrets")}
	} else if n, _ := logins.Open(db, vault).Unreadable(ctx); n > 0 {
		return []string{fmt.Sprintf(note, n, "logins")}
	}
	return nil
}

func checkEmpty(home config.Home) error {
	for _, dir := range []string{home.Own, home.Data} {
		entries, err := readDirIfExists(dir)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if name := entry.Name(); filepath.Join(dir, name) != home.Cache && !slices.Contains([]string{configStage, dataStage, config.WriterLock, "lost+found"}, name) {
				return hint.With(fmt.Errorf("the home is not empty: %s has %s", dir, name), "stop halter and move that folder away, or set HALTER_HOME to a new one")
			}
		}
	}
	return nil
}

func restore(ctx context.Context, home config.Home, entries []*zip.File) error {
	staged := config.Home{Own: filepath.Join(home.Own, configStage), Data: filepath.Join(home.Data, dataStage)}
	staged.Config = ownConfig(staged)
	defer os.RemoveAll(staged.Own)
	defer os.RemoveAll(staged.Data)
	for part, dir := range map[string]string{configPart: staged.Own, dataPart: staged.Data} {
		// If the stage already exists, it was left by a restore that was killed.
		if err := cmp.Or(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
			return err
		}
		if err := unpack(ctx, entries, part, dir); err != nil {
			return hint.With(err, "check that the file is whole, and that the disk has room")
		}
	}
	// Check again that the home is empty, because a server may have started meanwhile, and a server takes no lock.
	if err := cmp.Or(checkUsable(ctx, staged), checkEmpty(home), ctx.Err()); err != nil {
		return err
	}
	return moveUp(staged.Data, staged.Own)
}

// checkUsable refuses a store, a config, a lock or a database that is damaged or from a newer halter.
func checkUsable(ctx context.Context, staged config.Home) error {
	if _, err := registry.OpenStore(staged.Store()).Unneeded(); err != nil {
		return err
	}
	if _, err := staged.Load(); err != nil || absent(staged.Database()) {
		return err
	}
	db := store.Open(staged, &config.Config{})
	return cmp.Or(db.Check(ctx), db.Close())
}

// moveUp moves the content of each stage into the stage's parent folder. If that fails, it moves everything back.
func moveUp(stages ...string) (err error) {
	for _, stage := range stages {
		var entries []fs.DirEntry
		if entries, err = os.ReadDir(stage); err != nil {
			return err
		}
		for _, entry := range entries {
			from, to := filepath.Join(stage, entry.Name()), filepath.Join(filepath.Dir(stage), entry.Name())
			if err = os.Rename(from, to); err != nil {
				return err
			}
			defer func() {
				if err != nil {
					_ = os.Rename(to, from)
				}
			}()
		}
	}
	return nil
}
