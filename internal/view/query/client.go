package query

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/internal/chart/renderer"
)

// Client asks questions as one user of the hub. It is safe for concurrent use.
type Client struct {
	hub             client.WithWatch
	systemNamespace string
	renderer        *renderer.Pool
}

// NewClient returns a Client. It sends no request, and the caller closes the pool.
func NewClient(hub client.WithWatch, systemNamespace string, pool *renderer.Pool) *Client {
	return &Client{hub: hub, systemNamespace: systemNamespace, renderer: pool}
}
