package plugins

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/halter/halter/internal/message/hint"

	"github.com/halter/halter/internal/format/digests"
	"github.com/halter/halter/internal/format/textfile"
)

const lockFormat = 1

// A Lock is the content of halter.lock, which records exactly which package each plugin was installed from.
type Lock struct {
	Format  int               `json:"format"`
	Plugins map[string]Locked `json:"plugins"`
	// Bundle is the number of the last bundle that was imported. A bundle with a lower number is refused.
	Bundle int64 `json:"bundle,omitempty"`
	// Images maps each container image that came in a bundle, or was made from a project's file, to its id in the engine.
	Images map[string]string `json:"images,omitempty"`
}

// Locked pins one plugin.
type Locked struct {
	// Source is where the package came from, as halter.yaml names it.
	Source  string `json:"source"`
	Version string `json:"version,omitempty"`
	// Digest is that of the package's OCI manifest, which covers its module and metadata.
	Digest string `json:"digest"`
	// Metadata is the digest of the [Package]. If the module came without metadata, it is the digest of the Package
	// that halter made at install.
	Metadata string `json:"metadata"`
	// Signers are the trusted signers that had signed the package at install: fingerprints of keys, and identities.
	Signers []string `json:"signers,omitempty"`
	// NPM holds the npm packages that a server was built from, so that it can be built again. It maps each package's
	// folder to NAME@VERSION, followed by a space and the integrity unless the package came inside another's tarball.
	NPM map[string]string `json:"npm,omitempty"`
	// PyPI does the same for a Python server. It maps each package's name to its version, a space and the hash of its file.
	PyPI map[string]string `json:"pypi,omitempty"`
	// Image is the container image that a server was built from or installed in, pinned by digest, so that it can be built again.
	Image string `json:"image,omitempty"`
	// Asks is what halter's catalog made a server's package ask for, so that a rebuild does not depend on the catalog.
	Asks Capabilities `json:"asks,omitzero"`
	// Git is what git said of a plugin's folder, so that a rebuild does not depend on the commit that is checked out.
	Git Checkout `json:"git,omitzero"`
	// Previous is the digest of a blob in the store, which describes the version that a rollback returns to.
	Previous string `json:"previous,omitempty"`
}

// A Checkout is the commit that a folder was at, and the address of its repository.
type Checkout struct {
	Repository string `json:"repository,omitempty"`
	Commit     string `json:"commit,omitempty"`
}

// ParseLock reads and checks the lock file called name. An empty file locks nothing.
func ParseLock(name string, data []byte) (*Lock, error) {
	lock, err := parseLock(name, data)
	return lock, hint.Default(err, "restore it, or delete it and pin what the sources have now: halter update")
}

func parseLock(name string, data []byte) (*Lock, error) {
	lock := &Lock{}
	text, _, err := textfile.Decode(data)
	if err != nil {
		return nil, errors.New(name + " is damaged: " + err.Error()) // without Decode's hint, as saving the file again cures nothing
	}
	if strings.TrimSpace(text) != "" {
		if err := decodeVersioned(name, []byte(text), lockFormat, lock, &lock.Format); err != nil {
			return nil, err
		}
	}
	if lock.Plugins == nil {
		lock.Plugins = map[string]Locked{}
	}
	for plugin, locked := range lock.Plugins {
		if err := CheckName(plugin); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if !digests.Valid(locked.Digest) || !digests.Valid(locked.Metadata) {
			return nil, fmt.Errorf("%s is damaged: %s has no valid digests", name, plugin)
		}
	}
	return lock, nil
}

// Marshal returns the stored form of l, sorted and indented so that changes read well in a diff.
func (l Lock) Marshal() ([]byte, error) {
	l.Format = lockFormat
	data, err := json.MarshalIndent(l, "", "  ")
	return append(data, '\n'), err
}
