package sandbox

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/halter/halter/internal/atomicfile"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime/internal/sandbox/engine"
)

const recordVersion = 1

// The files of a record.
const (
	infoFile      = "sandbox.json"
	lockFile      = "lock" // held for as long as the harness lives
	suspendedFile = "suspended"
	stopFile      = "stop"
)

// The states of a sandbox.
const (
	stateRunning   = "running"
	stateSuspended = "suspended"
	stateOrphaned  = "orphaned" // its harness is dead, and a sweep will remove it
)

// Info describes a sandbox.
type Info struct {
	ID    string `json:"id"`
	State string `json:"state,omitempty"`
	// Owner is zero if release 0.1.0 started the sandbox. Label, which is for display, is always set.
	Owner       Owner     `json:"owner_fields,omitzero"`
	Label       string    `json:"owner"`
	WorkspaceID string    `json:"workspace,omitempty"`
	Engine      string    `json:"engine"`
	Address     string    `json:"address"`
	Image       string    `json:"image,omitempty"`
	PID         int       `json:"pid"` // of its harness
	Started     time.Time `json:"started"`
}

type storedInfo struct {
	Version int `json:"version"`
	Info
}

// A record is a folder that tells other processes about an instance. It is made before the engine is asked for
// anything, so a harness that dies at any point leaves a trace.
type record struct {
	Info
	dir  string
	lock *flock.Flock
	stop *os.File
}

func (p *Pool) recordDir(id string) string { return filepath.Join(p.options.Dir, "running", id) }

// id is the label of the containers whose records lie in this pool's folder.
func (p *Pool) id() string {
	host, _ := os.Hostname() // Two harnesses in containers may share an engine, and have different folders at the same path.
	return shortHash(host + " " + p.options.Dir)
}

func (p *Pool) newRecord(in *instance, facts engine.Facts, image string) (*record, error) {
	r := &record{dir: p.recordDir(in.id), Info: Info{
		ID: in.id, Owner: in.spec.Owner, Label: in.spec.label(), WorkspaceID: in.spec.WorkspaceID, Engine: facts.Name, Address: facts.Address,
		Image: image, PID: os.Getpid(), Started: time.Now().UTC(),
	}}
	r.lock = flock.New(filepath.Join(r.dir, lockFile))
	data, err := json.Marshal(storedInfo{recordVersion, r.Info})
	if err = cmp.Or(err, os.MkdirAll(r.dir, 0o700), r.lock.Lock()); err == nil && facts.ChildProcess {
		r.stop, err = openFIFO(filepath.Join(r.dir, stopFile))
	}
	if err == nil {
		err = atomicfile.WritePrivate(filepath.Join(r.dir, infoFile), data)
	}
	if err != nil {
		r.close(true)
		return nil, err
	}
	if r.stop != nil {
		go func() {
			_, _ = r.stop.Read(make([]byte, 1))
			in.end(errDied)
		}()
	}
	return r, nil
}

func (r *record) setSuspended(suspended bool) {
	if path := filepath.Join(r.dir, suspendedFile); suspended {
		_ = os.WriteFile(path, nil, 0o600)
	} else {
		_ = os.Remove(path)
	}
}

// close releases the record's lock, and deletes the record if the sandbox is gone.
func (r *record) close(gone bool) {
	if r.stop != nil {
		r.stop.Close()
	}
	if gone {
		_ = os.Remove(filepath.Join(r.dir, infoFile))
	}
	_ = r.lock.Close()
	if gone {
		_ = os.RemoveAll(r.dir)
	}
}

// readRecord returns an fs.ErrNotExist for a record that is being made or deleted.
func (p *Pool) readRecord(id string) (Info, error) {
	dir := p.recordDir(id)
	lock := flock.New(filepath.Join(dir, lockFile), flock.SetFlag(os.O_RDONLY))
	data, err := os.ReadFile(filepath.Join(dir, infoFile))
	if err != nil {
		return Info{}, err
	}
	var stored storedInfo
	if json.Unmarshal(data, &stored) != nil {
		stored = storedInfo{} // A crash of the machine cut the file short.
	}
	if stored.Version > recordVersion {
		return Info{}, hint.With(fmt.Errorf("the sandbox %s is of a newer halter", id), "use that version to list or remove it")
	}
	stored.ID, stored.State = id, stateRunning
	if free, err := lock.TryRLock(); err != nil {
		return Info{}, err
	} else if free {
		_ = lock.Close()
		stored.State = stateOrphaned
	} else if _, err := os.Stat(filepath.Join(dir, suspendedFile)); err == nil {
		stored.State = stateSuspended
	}
	return stored.Info, nil
}
