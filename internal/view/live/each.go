package live

import (
	"context"
	"errors"
	"net"
	"net/url"
	"os"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const (
	// maxStarting bounds how many clusters are read at once, not counting the slow ones.
	maxStarting = 64
	// slowAfter is when a cluster gives up its place among those. Even if all of 500 hang, the last starts in 2 seconds.
	slowAfter = 250 * time.Millisecond
)

// Update is news from one cluster.
type Update[T any] struct {
	Cluster string
	Items   []T
	// Note is something to know about the items. Err says why some or all are missing. Neither names the cluster.
	Note string
	Err  error
	// Done is true for the last update of a cluster.
	Done bool
}

// Reporter takes what is read from one cluster. It is safe for concurrent use.
type Reporter[T any] func(Update[T])

func (r Reporter[T]) items(items []T) {
	if len(items) > 0 {
		r(Update[T]{Items: items})
	}
}

func (r Reporter[T]) note(note string) { r(Update[T]{Note: note}) }

func (r Reporter[T]) fail(err error) { r(Update[T]{Err: err}) }

func (r Reporter[T]) lost(err error) {
	r.note("the connection is lost, and will be tried again: " + Explain(err))
}

// Reader reads one cluster, and returns when it is done or ctx ends.
type Reader[T any] func(ctx context.Context, cluster *Cluster, report Reporter[T]) error

// Each reads many clusters at once, so that none waits for another. connect is usually Fleet.Connect. The channel is
// closed when all are done, or soon after ctx ends.
func Each[T any](ctx context.Context, clusters []string, connect func(string) (*Cluster, error), read Reader[T]) <-chan Update[T] {
	updates := make(chan Update[T])
	readOne := func(name string) {
		report := func(update Update[T]) {
			update.Cluster = name
			select {
			case updates <- update:
			case <-ctx.Done():
			}
		}
		cluster, err := connect(name)
		if err == nil {
			err = read(ctx, cluster, report)
		}
		report(Update[T]{Err: err, Done: true})
	}
	go func() {
		defer close(updates)
		var running sync.WaitGroup
		defer running.Wait()
		places := make(chan struct{}, maxStarting)
		for _, name := range clusters {
			places <- struct{}{}
			if ctx.Err() != nil {
				return
			}
			running.Go(func() {
				leave := sync.OnceFunc(func() { <-places })
				defer leave()
				defer time.AfterFunc(slowAfter, leave).Stop()
				readOne(name)
			})
		}
	}()
	return updates
}

// Explain words an error without the address of the server, so that clusters which fail alike have the same text.
func Explain(err error) string {
	if timeout, ok := errors.AsType[*TimeoutError](err); ok {
		return timeout.Error()
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return "cannot look up the server: " + lookup.Err
	}
	if call, ok := errors.AsType[*os.SyscallError](err); ok {
		return "cannot reach the server: " + call.Err.Error()
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return request.Err.Error()
	}
	if apierrors.IsUnauthorized(err) {
		return "the server does not accept the credentials of your context"
	}
	return err.Error()
}
