package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"time"

	"github.com/halter/halter/internal/message/hint"
)

// pruneEvent is the event that records a prune. Its detail is the last link that was removed.
const pruneEvent = "audit prune"

// An Entry is a record as it is stored and hashed.
type Entry struct {
	Link
	Record json.RawMessage
	keys   keys
}

// Entries visits the records whose Seq is above after, in order, up to the current head. It returns both ends of the
// chain. base is the link of the last record that was pruned.
func (d *DB) Entries(ctx context.Context, after int64, visit func(base Link, e Entry) error) (base, head Link, err error) {
	const step = 500 // A record with arguments may have 100 KiB.
	if d, err = d.Trail(); err != nil {
		return base, head, err
	}
	c, err := d.chain(ctx)
	for after = max(after, c.base.Seq); err == nil && after < c.head.Seq; after += step {
		var page []Entry
		page, err = query(ctx, d, func(rows *sql.Rows) (e Entry, err error) {
			k := &e.keys
			err = rows.Scan(&e.Seq, &e.Hash, (*[]byte)(&e.Record), &k.began, &k.call, &k.event, &k.tenant, &k.user, &k.tool, &k.outcome)
			return e, err
		}, "SELECT "+auditColumns+" FROM audit WHERE seq > ? AND seq <= ? ORDER BY seq", after, min(after+step, c.head.Seq))
		for i := 0; err == nil && i < len(page); i++ {
			err = visit(c.base, page[i])
		}
		if len(page) == 0 {
			break // a forged head may be very far off
		}
	}
	return c.base, c.head, err
}

// Verify checks that the trail is as halter wrote it. Unless kept is zero, it also checks that the trail still
// contains that earlier head. It returns the chain's ends, as [DB.Entries] does. The error may be [ErrBroken].
func (d *DB) Verify(ctx context.Context, kept Link) (base, head Link, err error) {
	if d, err = d.Trail(); err != nil {
		return base, head, err
	}
	for {
		base, head, err = d.verify(ctx, kept)
		// If a server pruned the trail meanwhile, verify it again.
		if now, _ := d.chain(ctx); err == nil || now.base == base || now.base == (Link{}) {
			return base, head, err
		}
	}
}

func (d *DB) verify(ctx context.Context, kept Link) (base, head Link, err error) {
	var last Link
	holds, pruned := kept == Link{}, false
	base, head, err = d.Entries(ctx, 0, func(base Link, e Entry) error {
		if last == (Link{}) {
			last = base
		}
		var r Record
		switch want := last.next(e.Record); {
		case e.Seq != want.Seq:
			return broken("record %d is missing", want.Seq)
		case e.Link != want || json.Unmarshal(e.Record, &r) != nil || r.Seq != e.Seq || keysOf(&r) != e.keys:
			return broken("record %d was changed", e.Seq)
		}
		last, holds, pruned = e.Link, holds || e.Link == kept, pruned || r.Event == pruneEvent && r.Detail == base.String()
		return nil
	})
	if last == (Link{}) {
		last = base
	}
	switch {
	case err != nil:
	case last.Seq < head.Seq:
		err = broken("record %d is missing", last.Seq+1)
	case last != head:
		err = broken("its head is not that of its last record")
	case base != origin && !pruned:
		err = broken("the records up to %d are missing, and no pruning of them is recorded", base.Seq)
	case holds || kept == base:
		err = d.checkEnd(ctx)
	case kept.Seq > head.Seq:
		err = broken("it ends at record %d, and the kept head is record %d", head.Seq, kept.Seq)
	case kept.Seq < base.Seq:
		err = hint.With(fmt.Errorf("the kept head cannot be checked: it is record %d, and those up to %d were pruned", kept.Seq, base.Seq),
			"see who pruned them with `halter audit --events`, and keep a head more often than records are pruned")
	default:
		err = broken("record %d is not the one of the kept head, so it or an earlier one was rewritten", kept.Seq)
	}
	return base, head, err
}

// checkEnd looks for records past the head. Moving the head back would hide them from every search.
func (d *DB) checkEnd(ctx context.Context) error {
	beyond, err := query(ctx, d, scanValue[string], "SELECT hash FROM audit WHERE seq > (SELECT seq FROM audit_chain) LIMIT 1")
	if len(beyond) > 0 {
		return broken("it has records past its head")
	}
	return err
}

func (d *DB) pruneHere(ctx context.Context, before time.Time) (total int64, err error) {
	// Each step only moves the chain's base, which takes little time and room, and leaves a trail that verifies.
	const step = 20 * searchStep
	c, err := d.chain(ctx)
	pace := d.Pace()
	for upTo, removed := c.head.Seq, int64(step); err == nil && removed == step; total += removed {
		removed = 0
		pace()
		err = d.Act(ctx, func(ctx context.Context) (Record, error) {
			c, err := d.chainFrom(ctx, "UPDATE audit_chain SET seq = seq RETURNING "+chainColumns)
			if err != nil {
				return Record{}, err
			}
			last, err := first(query(ctx, d, func(rows *sql.Rows) (l Link, err error) {
				err = rows.Scan(&l.Seq, &l.Hash)
				return l, err
			}, `SELECT seq, hash FROM audit WHERE seq > ?1 AND seq = COALESCE(
				(SELECT seq - 1 FROM audit WHERE seq > ?1 AND seq <= ?2 AND began + 0 >= ?3 ORDER BY seq LIMIT 1), ?2)`,
				c.base.Seq, min(c.base.Seq+step, upTo), before.UnixMicro()))
			if last == nil {
				return Record{}, err
			}
			_, err = d.exec(ctx, "UPDATE audit_chain SET base_seq = ?, base_hash = ?", last.Seq, last.Hash)
			removed = last.Seq - c.base.Seq
			return Event(pruneEvent, last.String()), err
		})
		if err != nil {
			removed = 0
		}
	}
	// No reader looks at the rows up to the base. If deleting them is interrupted, the next prune goes on with it.
	for deleted := int64(1); err == nil && deleted > 0; pace() {
		d.checkpoint(ctx)
		deleted, err = d.exec(ctx, "DELETE FROM audit WHERE seq <= (SELECT base_seq FROM audit_chain) AND seq < (SELECT min(seq) FROM audit) + 500")
	}
	return total, err
}
