package connection

import (
	"context"

	"fedstack.io/fedstack/internal/util/timing"
)

// Use connects to a cluster for as long as use runs. Unlike Open, it then closes the sockets, which would add up in a
// process that keeps running.
func Use(ctx context.Context, target Target, timers *timing.Timers, use func(context.Context, *Connection) error) error {
	cluster, err := newClusterClient(target, writeChecks{}, timers, nil)
	if err != nil {
		return err
	}
	defer cluster.transport.CloseIdleConnections()
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	var state State
	if err := cluster.probeAndConnect(ctx, &state); err != nil {
		return err
	}
	return use(ctx, state.Connection)
}
