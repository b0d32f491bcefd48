// Package watch shares watches on one API server among their users, wakes each user only for the
// objects that it has asked about, and stops a watch with its last user.
package watch

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"fedstack.io/fedstack/internal/kinds"
)

// requestTimeout bounds every request but a watch.
const requestTimeout = 30 * time.Second

// Query selects what one watch carries.
type Query struct {
	Resource schema.GroupVersionResource
	// Namespace is empty for all namespaces.
	Namespace string
	// Fields and Labels narrow the watch, so that memory follows what is managed or awaited.
	Fields, Labels string
}

// Pool holds the watches and the discovery of one API server.
type Pool struct {
	// lifetime ends every watch. They outlive the calls that start them.
	lifetime  context.Context //nolint:containedctx // See above.
	client    rest.Interface
	discovery *discoverer
	onFailure func(error)

	mu      sync.Mutex
	streams map[Query]*stream
}

// Options adjust a pool.
type Options struct {
	// OnFailure, if set, is told of every list or watch that fails.
	OnFailure func(error)
	// Namespaced is for a credential that may watch nothing cluster-scoped.
	Namespaced bool
	// Scales has the catalog say where custom kinds keep their replicas.
	Scales bool
}

// NewPool reads a server's discovery, and keeps it fresh until ctx ends.
func NewPool(ctx context.Context, config *rest.Config, httpClient *http.Client, options Options) (*Pool, error) {
	client, err := rest.UnversionedRESTClientForConfigAndClient(dynamic.ConfigFor(config), httpClient)
	if err != nil {
		return nil, err
	}
	metadataClient, err := metadata.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	discoveryClient, err := discovery.NewDiscoveryClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	discoverer := newDiscoverer(discoveryClient)
	if options.Scales && !options.Namespaced {
		discoverer.definitions = dynamic.New(client).Resource(kindSources[0])
	}
	if err := discoverer.refresh(ctx); err != nil {
		return nil, fmt.Errorf("discovery: %w", err)
	}
	go discoverer.run(ctx)
	if !options.Namespaced {
		discoverer.followSources(ctx, metadataClient)
	}
	return &Pool{lifetime: ctx, client: client, discovery: discoverer, onFailure: options.OnFailure, streams: map[Query]*stream{}}, nil
}

// Catalog returns the kinds that the server is known to serve. The pointer changes only with them.
func (p *Pool) Catalog() *kinds.Catalog { return p.discovery.catalog.Load() }

// Rediscover asks for a fresh catalog, without waiting for it.
func (p *Pool) Rediscover() { p.discovery.poke() }

func (p *Pool) acquire(query Query) *stream {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.streams[query]
	if s == nil {
		s = startStream(p.lifetime, p.client, query, p.onFailure)
		p.streams[query] = s
	}
	s.users++
	return s
}

func (p *Pool) release(query Query) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.streams[query]
	if s.users--; s.users == 0 {
		s.stop()
		delete(p.streams, query)
	}
}

func (p *Pool) running(query Query) *stream {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.streams[query]
}
