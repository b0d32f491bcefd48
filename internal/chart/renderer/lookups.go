package renderer

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"fedstack.io/fedstack/internal/chart/protocol"
)

// lookupPatience is how long a child waits for a lookup. After that the render gives up its turn, and starts again once the
// answer is there, so that slow clusters cannot occupy the children.
const lookupPatience = 250 * time.Millisecond

var errSlowLookup = errors.New("a lookup is slow")

// lookups answers the lookups of one render, and remembers the answers across its attempts.
type lookups struct {
	lookup  Lookup
	answers map[protocol.Lookup]json.RawMessage
	bytes   int
	// pending is the lookup that is under way, if any.
	pending *pendingLookup
	// interruptedAt is the lookup at which the last attempt gave up, until this attempt has reached it.
	interruptedAt *protocol.Lookup
}

type pendingLookup struct {
	question protocol.Lookup
	cancel   context.CancelFunc
	done     chan struct{}
	answer   json.RawMessage
	err      error
}

// asked is true if the render's outcome may depend on its cluster's content.
func (l *lookups) asked() bool { return len(l.answers) > 0 || l.pending != nil }

// answer returns errSlowLookup if the render should give up its turn and call await. Each lookup may take up to timeout.
func (l *lookups) answer(ctx context.Context, question protocol.Lookup, timeout time.Duration) (json.RawMessage, error) {
	if l.interruptedAt != nil && *l.interruptedAt == question {
		l.interruptedAt = nil
	}
	if answer, known := l.answers[question]; known || l.lookup == nil {
		return answer, nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	pending := &pendingLookup{question: question, cancel: cancel, done: make(chan struct{})}
	l.pending = pending
	go func() {
		defer close(pending.done)
		pending.answer, pending.err = l.lookup(ctx, LookupRequest(question))
	}()
	// A chart that asks other questions each time, such as for a random name, would start again for ever.
	if l.interruptedAt == nil {
		select {
		case <-pending.done:
		case <-time.After(lookupPatience):
			l.interruptedAt = &question
			return nil, errSlowLookup
		}
	}
	err := l.await()
	return l.answers[question], err
}

// await waits for the pending lookup, and keeps its answer.
func (l *lookups) await() error {
	pending := l.pending
	<-pending.done
	pending.cancel()
	l.pending = nil
	if pending.err != nil {
		return pending.err
	}
	l.bytes += len(pending.answer)
	if l.bytes > protocol.MaxLookupBytes {
		return limitExceeded("the chart's lookups returned more than the limit of %s", protocol.MiB(protocol.MaxLookupBytes))
	}
	if l.answers == nil {
		l.answers = map[protocol.Lookup]json.RawMessage{}
	}
	l.answers[pending.question] = pending.answer
	return nil
}

// close makes sure that the caller's Lookup does not run after the render has returned.
func (l *lookups) close() {
	if l.pending != nil {
		l.pending.cancel()
		<-l.pending.done
	}
}
