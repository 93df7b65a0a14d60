package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/halter/halter/internal/message/hint"
)

// A Link is a record's position in the chain and its hash. The hash covers that record and all records before it. As
// text, a link is SEQ:HASH.
type Link struct {
	Seq  int64
	Hash string
}

// origin is the link before the first record.
var origin = Link{0, strings.Repeat("0", 2*sha256.Size)}

func (l Link) String() string { return fmt.Sprintf("%d:%s", l.Seq, l.Hash) }

// MarshalText implements [encoding.TextMarshaler].
func (l Link) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (l *Link) UnmarshalText(text []byte) error {
	number, hash, _ := strings.Cut(strings.TrimSpace(strings.TrimPrefix(string(text), "\uFEFF")), ":")
	seq, err := strconv.ParseInt(number, 10, 64)
	sum, notHex := hex.DecodeString(hash)
	if err != nil || notHex != nil || seq < 0 || len(sum) != sha256.Size {
		return fmt.Errorf("%.90q is not a head of the audit trail, which is a number, a colon and 64 hex digits", text)
	}
	*l = Link{seq, hex.EncodeToString(sum)}
	return nil
}

// next returns the link of the record that follows l.
func (l Link) next(record []byte) Link {
	sum := sha256.New()
	sum.Write([]byte(l.Hash))
	sum.Write(record)
	return Link{l.Seq + 1, hex.EncodeToString(sum.Sum(nil))}
}

// A chain is the records after base, up to head.
type chain struct{ base, head Link }

const chainColumns = "base_seq, base_hash, seq, hash"

func (d *DB) chain(ctx context.Context) (chain, error) {
	return d.chainFrom(ctx, "SELECT "+chainColumns+" FROM audit_chain")
}

func (d *DB) chainFrom(ctx context.Context, statement string) (chain, error) {
	found, err := query(ctx, d, func(rows *sql.Rows) (c chain, err error) {
		err = rows.Scan(&c.base.Seq, &c.base.Hash, &c.head.Seq, &c.head.Hash)
		return c, err
	}, statement)
	if err != nil {
		return chain{}, err
	} else if len(found) != 1 {
		return chain{}, broken("the table audit_chain has %d rows in place of one", len(found))
	}
	return found[0], nil
}

// ErrBroken is the error for an audit trail that is not as halter wrote it.
var ErrBroken = errors.New("the audit trail is broken")

func broken(format string, args ...any) error {
	return hint.With(fmt.Errorf("%w: %s", ErrBroken, fmt.Sprintf(format, args...)), "keep a copy as evidence, and compare it with a backup or an earlier export")
}

// keys are the columns that repeat fields of a record, so that records can be searched.
type keys struct {
	began                                    int64
	call, event, tenant, user, tool, outcome string
}

const (
	auditColumns = "seq, hash, record, began, call, event, tenant, user_name, tool, outcome"
	auditValues  = "(?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
	// insertStep is how many records go in one statement. It is small, as SQLite's driver binds arguments in quadratic time.
	insertStep = 16
)

func keysOf(r *Record) keys {
	return keys{r.Time.UnixMicro(), asText(r.Call), asText(r.Event), asText(r.Tenant), asText(r.User), asText(r.Tool), asText(r.Outcome)}
}

func (d *DB) appendHere(ctx context.Context, records []Record) error {
	const (
		lockHead = "UPDATE audit_chain SET seq = seq RETURNING " + chainColumns
		insert   = "INSERT INTO audit (" + auditColumns + ") VALUES " + auditValues
		moveHead = "UPDATE audit_chain SET seq = ?, hash = ?"
	)
	// A call's first record usually comes together with the last record of the call before it.
	d.prepare(ctx, lockHead, insert, insert+", "+auditValues, moveHead)
	return d.transact(ctx, func(ctx context.Context) error {
		// This update locks the row, so every other process waits for the new head.
		chain, err := d.chainFrom(ctx, lockHead)
		if err != nil {
			return err
		}
		head := chain.head
		for step := range slices.Chunk(records, insertStep) {
			args := make([]any, 0, 10*len(step))
			for _, r := range step {
				r.Seq, r.Time = head.Seq+1, r.Time.UTC()
				data, err := json.Marshal(&r)
				if err != nil {
					return err
				}
				head = head.next(data)
				k := keysOf(&r)
				args = append(args, head.Seq, head.Hash, string(data), k.began, k.call, k.event, k.tenant, k.user, k.tool, k.outcome)
			}
			if _, err := d.exec(ctx, insert+strings.Repeat(", "+auditValues, len(step)-1), args...); err != nil {
				return err
			}
		}
		_, err = d.exec(ctx, moveHead, head.Seq, head.Hash)
		return err
	})
}
