// Package audit collects what calls use, and writes their records to the audit trail.
package audit

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/message/hint"
)

const (
	batchDelay = 100 * time.Millisecond
	retryDelay = 2 * time.Second
	batchSize  = 500
	// maxBacklog bounds the records that wait while the database cannot be written, and maxBacklogText the bytes of
	// their arguments, commands and requests.
	maxBacklog     = 100_000
	maxBacklogText = 128 << 20
)

// A Trail stores records. [store.DB] is one.
type Trail interface {
	Append(ctx context.Context, records ...store.Record) error
	Prune(ctx context.Context, before time.Time) (int64, error)
}

// A Queue writes records to the trail in order. It writes those of finished calls in batches and in
// the background, so that callers do not wait for the database.
type Queue struct {
	db   Trail
	log  *slog.Logger
	keep func() time.Duration
	// backlog counts the records that are not stored yet, including those that are being written.
	backlog atomic.Int64

	writing sync.Mutex // keeps records in order
	pruning sync.Mutex
	pruned  time.Time

	mu      sync.Mutex
	pending []store.Record
	text    int // of pending
	lost    int
	timer   *time.Timer // set while a flush is due
	closed  bool
}

// NewQueue returns an empty queue. keep returns the age at which records are removed, or 0 to keep all.
func NewQueue(db Trail, log *slog.Logger, keep func() time.Duration) *Queue {
	return &Queue{db: db, log: log, keep: keep}
}

// Backlog returns the number of records that are not stored yet.
func (q *Queue) Backlog() int { return int(q.backlog.Load()) }

// Add queues a record, and returns at once.
func (q *Queue) Add(r store.Record) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.pending) >= maxBacklog || q.text >= maxBacklogText {
		q.lost++
		return
	}
	q.pending, q.text = append(q.pending, r), q.text+textSize(r)
	q.backlog.Add(1)
	q.schedule(batchDelay)
}

func textSize(records ...store.Record) (size int) {
	for i := range records {
		size += len(records[i].Arguments) + len(records[i].Commands)*maxCommand + len(records[i].Requests)*maxPath
	}
	return size
}

func (q *Queue) schedule(delay time.Duration) {
	if q.timer != nil || q.closed {
		return
	}
	q.timer = time.AfterFunc(delay, func() {
		err := q.Flush(context.Background())
		if err != nil {
			q.log.Error("cannot write the audit trail; trying again", "error", hint.Text(err))
		} else {
			defer q.prune()
		}
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.timer = nil; err != nil {
			q.schedule(retryDelay)
		} else if len(q.pending) > 0 {
			q.schedule(batchDelay)
		}
	})
}

// Flush stores the queued records and then the extra ones, even if ctx is cancelled. After a failure,
// the queued records that were not stored stay in the queue, and the extra ones are dropped.
func (q *Queue) Flush(ctx context.Context, extra ...store.Record) error {
	ctx = context.WithoutCancel(ctx)
	q.writing.Lock()
	defer q.writing.Unlock()
	q.mu.Lock()
	queued, lost := q.pending, q.lost
	q.pending, q.text, q.lost = nil, 0, 0
	q.mu.Unlock()
	if lost > 0 {
		q.log.Error("audit records were dropped while the database could not be written", "records", lost)
	}
	written := 0
	defer func() { q.backlog.Add(-int64(min(written, len(queued)))) }()
	for batch := range slices.Chunk(append(queued, extra...), batchSize) {
		if err := q.db.Append(ctx, batch...); err != nil {
			q.mu.Lock()
			defer q.mu.Unlock()
			left := queued[min(written, len(queued)):]
			q.text += textSize(left...)
			q.pending = append(left, q.pending...)
			return err
		}
		written += len(batch)
	}
	return nil
}

// prune removes the records that are too old. It does so at most once an hour.
func (q *Queue) prune() {
	keep := q.keep()
	q.pruning.Lock()
	defer q.pruning.Unlock()
	if keep == 0 || time.Since(q.pruned) < time.Hour {
		return
	}
	q.pruned = time.Now()
	// Each pruning is itself recorded. With the limit rounded to an hour, many short-lived processes prune only once.
	if _, err := q.db.Prune(context.Background(), q.pruned.Add(-keep).Truncate(time.Hour)); err != nil {
		q.log.Warn("old audit records were not removed", "error", hint.Text(err))
	}
}

// Close stores the records that are still queued.
func (q *Queue) Close() error {
	q.mu.Lock()
	if q.closed = true; q.timer != nil {
		q.timer.Stop()
		defer q.prune()
	}
	q.mu.Unlock()
	if err := q.Flush(context.Background()); err != nil {
		return fmt.Errorf("cannot write the audit trail: %w", err)
	}
	return nil
}
