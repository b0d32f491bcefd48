package renderer

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"fedstack.io/fedstack/internal/util/fair"
)

// maxChildren limits the processes of a pool. One tenant can use three quarters of them at once.
const maxChildren = 8

var errClosed = errors.New("the renderer is shutting down")

// Options configures a Pool. The zero value is right for production.
type Options struct {
	// Program is the path of fedstack-renderer. By default it is looked for beside the running program, and then on PATH.
	Program string
	// Timeout limits one request, with its lookups but without its waits for a turn. The default is 30 seconds.
	Timeout time.Duration
	// MemoryLimit limits each child, in bytes. The default is 512 MiB.
	MemoryLimit int64
	// IdleTimeout is how long a child is kept after its last request. The default is 30 seconds.
	IdleTimeout time.Duration
}

// Pool runs requests in child processes. It is safe for concurrent use.
type Pool struct {
	options Options
	turns   *fair.Semaphore
	inputs  inputQueues

	mu     sync.Mutex
	closed bool
	busy   map[*child]bool
	// idle is in the order of last use.
	idle []*child
}

// NewPool starts nothing until it is used.
func NewPool(options Options) *Pool {
	options.Timeout = cmp.Or(options.Timeout, 30*time.Second)
	options.MemoryLimit = cmp.Or(options.MemoryLimit, 512<<20)
	options.IdleTimeout = cmp.Or(options.IdleTimeout, 30*time.Second)
	return &Pool{options: options, turns: fair.NewSemaphore(maxChildren), busy: map[*child]bool{}}
}

// Close stops all children and waits for them to exit. Requests that are under way fail.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	children := p.idle
	p.idle = nil
	for c := range p.busy {
		children = append(children, c)
	}
	p.mu.Unlock()
	for _, c := range children {
		c.stop()
	}
}

// take returns a child that has served no other tenant. The caller has a turn, and gives the child back.
func (p *Pool) take(ctx context.Context, tenant string) (*child, error) {
	c, err := p.takeOrStart(tenant)
	if err != nil {
		return nil, err
	}
	if err := c.greet(ctx); err != nil {
		p.giveBack(c, false)
		return nil, err
	}
	return c, nil
}

func (p *Pool) takeOrStart(tenant string) (*child, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, errClosed
	}
	p.idle = slices.DeleteFunc(p.idle, (*child).hasExited)
	// Taking the last one used lets the others expire.
	for i, c := range slices.Backward(p.idle) {
		if c.tenant == tenant {
			p.idle = slices.Delete(p.idle, i, i+1)
			c.expiry.Stop()
			p.busy[c] = true
			return c, nil
		}
	}
	if len(p.idle) > 0 && len(p.idle)+len(p.busy) >= maxChildren {
		p.idle[0].stop()
		p.idle = slices.Delete(p.idle, 0, 1)
	}
	c, err := startChild(p.options, tenant)
	if err != nil {
		return nil, err
	}
	p.busy[c] = true
	return c, nil
}

func (p *Pool) giveBack(c *child, reusable bool) {
	if !reusable {
		c.stop()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.busy, c)
	if reusable && !p.closed {
		p.idle = append(p.idle, c)
		c.expiry = time.AfterFunc(p.options.IdleTimeout, func() { p.expire(c) })
	}
}

func (p *Pool) expire(c *child) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.idle, c); i >= 0 {
		p.idle = slices.Delete(p.idle, i, i+1)
		c.stop()
	}
}
