package connection

import (
	"context"
	"errors"
	"net/http"

	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"fedstack.io/fedstack/internal/watch"
)

// maxWrites bounds the requests that one cluster has in flight, watches aside.
const maxWrites = 32

// Connection is a cluster that answers. It is closed, and replaced, when the cluster stops
// answering or its credential changes.
type Connection struct {
	Hub     string
	Client  dynamic.Interface
	Watches *watch.Pool
	// Slots has one unit for each request that may be in flight.
	Slots *semaphore.Weighted
	// Lifetime ends when the connection is closed. Requests outlive the reconcile that starts them.
	Lifetime context.Context //nolint:containedctx // See above.

	close   context.CancelFunc
	suspect func()
}

func connect(ctx context.Context, target Target, config *rest.Config, httpClient *http.Client, suspect func()) (*Connection, error) {
	client, err := dynamic.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	connection := &Connection{
		Hub: target.Hub, Client: client, Slots: semaphore.NewWeighted(maxWrites),
		Lifetime: ctx, close: cancel, suspect: suspect,
	}
	if connection.Watches, err = watch.NewPool(ctx, config, httpClient, connection.Failed); err != nil {
		cancel()
		return nil, err
	}
	return connection, nil
}

// Failed has the cluster probed at once if an error may mean that it is out of reach.
func (c *Connection) Failed(err error) {
	var answered apierrors.APIStatus
	if !errors.As(err, &answered) || apierrors.IsUnauthorized(err) {
		c.suspect()
	}
}
