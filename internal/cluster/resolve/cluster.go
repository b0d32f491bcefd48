package resolve

import (
	"context"

	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/cluster/lookup"
	"fedstack.io/fedstack/internal/core/plan"
)

// Connected returns the Cluster at the other end of a connection.
func Connected(cluster *connection.Connection) Cluster { return connected{cluster} }

type connected struct{ connection *connection.Connection }

func (c connected) APIs(ctx context.Context, crds ...string) (lookup.APIs, error) {
	return lookup.Capabilities(ctx, c.connection, crds...)
}

func (c connected) NewReader(current *plan.Plan) Reader { return lookup.New(c.connection, current) }
