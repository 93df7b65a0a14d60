package store

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/halter/halter/internal/home/config"
)

// A pin follows the setting with which managed.yaml sends the audit trail of every home to one database.
type pin struct {
	home config.Home
	own  string // names the home's own database, as the setting would
	// stay keeps the trail in the home's own database.
	stay bool

	mu      sync.Mutex
	seen    fs.FileInfo     // of managed.yaml, when it was last read
	managed *config.Managed // nil unless it pins the trail
	open    map[string]*DB
}

// OpenOwn is like [Open], but gives the audit trail that the home's own database holds from before managed.yaml named
// another one.
func OpenOwn(home config.Home, c *config.Config) *DB {
	d := Open(home, c)
	if d.pin != nil {
		d.pin.stay = true
	}
	return d
}

// trail returns the database that holds the audit trail, and managed.yaml if that file chose the database. Once the
// file has been read, a version that cannot be read changes nothing.
func (d *DB) trail() (*DB, *config.Managed, error) {
	p := d.pin
	if p == nil {
		return d, nil, nil
	}
	now, statErr := os.Stat(p.home.Managed)
	p.mu.Lock()
	defer p.mu.Unlock()
	if os.IsNotExist(statErr) {
		p.seen, p.managed = nil, nil
	} else if p.seen == nil || !(config.Stamp{p.seen}).Equal(config.Stamp{now}) {
		managed, err := p.home.LoadManaged()
		if err != nil && p.seen == nil {
			return nil, nil, err
		} else if err == nil {
			if p.seen, p.managed = now, managed; managed.Audit.Database == "" {
				p.managed = nil
			}
		}
	}
	if p.managed == nil {
		return d, nil, nil
	}
	setting := p.managed.Audit
	if setting.Database == p.own || setting.File() == p.own {
		return d, p.managed, nil
	} else if p.stay {
		return d, nil, nil
	}
	if p.open[setting.Database] == nil {
		p.open[setting.Database] = &DB{engine: sqliteFile(setting.File())}
		if setting.File() == "" {
			p.open[setting.Database].engine = &postgres{url: config.DatabaseURL(setting.Database), patience: serverPatience, urlOnly: true}
		}
	}
	return p.open[setting.Database], p.managed, nil
}

func (p *pin) close() {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, db := range p.open {
		_ = db.Close() // Everything in it has been committed.
	}
}

// Trail returns the database that holds the audit trail. It belongs to d, and must not be closed.
func (d *DB) Trail() (*DB, error) {
	trail, _, err := d.trail()
	return trail, err
}

// Append adds records to the end of the audit trail, all or none. Nothing changes a record afterwards.
//
// Within a transaction, other transactions that append wait until it ends. If the trail is in another database, the
// records are stored there just before the transaction commits.
func (d *DB) Append(ctx context.Context, records ...Record) error {
	if len(records) == 0 {
		return nil
	}
	trail, managed, err := d.trail()
	if err != nil {
		return err
	}
	if managed != nil {
		records = append([]Record(nil), records...)
		for i := range records { // Any home can name any tenant and user.
			records[i].OSUser, records[i].OSHost = thisProcess()
			records[i].Config = d.pin.home.Config
		}
	}
	tx, inTransaction := ctx.Value(transactionKey{d}).(*transaction)
	if trail == d || !inTransaction {
		return trail.appendHere(ctx, records)
	}
	tx.beforeCommit = append(tx.beforeCommit, func() error { return trail.appendHere(ctx, records) })
	if _, concurrent := d.engine.(*postgres); concurrent {
		_, err = d.exec(ctx, fmt.Sprintf("SELECT pg_advisory_xact_lock(%d)", appendLock))
	}
	return err
}

// Prune removes records from the start of the trail, and stops at the first record whose time is not earlier than
// before. It records the prune in the trail, and returns how many records it removed. It refuses to remove records
// that managed.yaml wants kept.
func (d *DB) Prune(ctx context.Context, before time.Time) (int64, error) {
	trail, managed, err := d.trail()
	if err != nil {
		return 0, err
	}
	if managed != nil {
		if keep := managed.Audit.Keep; keep == 0 {
			return 0, managed.Refuse("removing records from the machine's audit trail")
		} else if time.Since(before) < time.Duration(keep) {
			return 0, managed.Refuse("removing audit records that are younger than %v", keep)
		}
	}
	return trail.pruneHere(ctx, before)
}
