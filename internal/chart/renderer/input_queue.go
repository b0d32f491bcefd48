package renderer

import (
	"crypto/sha256"
	"fmt"
	"sync"

	"golang.org/x/sync/semaphore"

	"fedstack.io/fedstack/internal/chart/protocol"
)

// maxChildrenPerInput is half of a tenant's share, so a chart that loops in every cluster leaves room for the tenant's others.
const maxChildrenPerInput = 3

// inputQueues has a queue for each archive or index that a tenant has requests for. The zero value is ready to use.
type inputQueues struct {
	mu     sync.Mutex
	queues map[inputKey]*inputQueue
}

type inputKey struct {
	tenant string
	digest [sha256.Size]byte
}

type inputQueue struct {
	turns *semaphore.Weighted
	// requests is guarded by inputQueues.mu.
	requests int

	mu sync.Mutex
	// fatal has the requests that cost a child its life. Equal requests in the queue fail with them, and not one time limit
	// after another. It goes with the queue, so a later retry runs again.
	fatal map[[sha256.Size]byte]*Error
}

func (q *inputQueues) join(key inputKey) (queue *inputQueue, leave func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.queues == nil {
		q.queues = map[inputKey]*inputQueue{}
	}
	queue = q.queues[key]
	if queue == nil {
		queue = &inputQueue{turns: semaphore.NewWeighted(maxChildrenPerInput), fatal: map[[sha256.Size]byte]*Error{}}
		q.queues[key] = queue
	}
	queue.requests++
	return queue, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		queue.requests--
		if queue.requests == 0 {
			delete(q.queues, key)
		}
	}
}

func (q *inputQueue) recordFatal(request protocol.Request, failure *Error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.fatal[fingerprint(request)] = failure
}

// knownFatal returns how an equal request ended, or nil.
func (q *inputQueue) knownFatal(request protocol.Request) *Error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.fatal) == 0 {
		return nil
	}
	return q.fatal[fingerprint(request)]
}

func fingerprint(request protocol.Request) [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(nil, "%#v", request))
}
