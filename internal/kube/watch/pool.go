package watch

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"fedstack.io/fedstack/internal/core/apicatalog"
	"fedstack.io/fedstack/internal/util/fair"
	"fedstack.io/fedstack/internal/util/timing"
)

// Query selects the objects of one watch.
type Query struct {
	Resource schema.GroupVersionResource
	// Namespace is empty for all namespaces.
	Namespace string
	// Fields and Labels are selectors. They keep memory in proportion to the objects that are managed or waited for.
	Fields, Labels string
	// User, if set, is impersonated. The watch then shows only what that user may read.
	User string
	// Trim, if set, says what is kept of each object. Callers share a watch only if they use the same pointer.
	Trim *Trimmer
}

// Trimmer returns the part of an object to keep, with its name and namespace, or nil to keep none of it. Callers are
// notified only when that part changes.
type Trimmer func(*unstructured.Unstructured) *unstructured.Unstructured

// Options configure a Pool.
type Options struct {
	// Timers has the clock and the request timeout. Nil means the defaults.
	Timers *timing.Timers
	// OnFailure, if set, is called with the error of every get, list or watch that fails.
	OnFailure func(error)
	// Namespaced must be set for a credential that may not watch anything cluster-wide.
	Namespaced bool
	// Scales makes the pool read CRDs, so that the catalog says where custom kinds keep their replica counts.
	Scales bool
	// InFlight, if set, is the limit on concurrent requests that the pool shares with the server's other clients.
	// A watch occupies a slot only until it is open.
	InFlight *fair.Semaphore
}

// Pool holds the watches and the API catalog of one API server. It is safe for concurrent use.
type Pool struct {
	lifetime  context.Context //nolint:containedctx // Watches outlive the calls that start them.
	client    rest.Interface
	discovery *discoverer
	options   Options

	mu          sync.Mutex
	streams     map[streamKey]*stream
	nameStreams nameStreamCounts
}

// NewPool reads the server's API catalog, and keeps it up to date until ctx ends. All watches end with ctx too.
func NewPool(ctx context.Context, config *rest.Config, httpClient *http.Client, options Options) (*Pool, error) {
	if options.Timers == nil {
		options.Timers = timing.Default()
	}
	impersonating := *httpClient
	impersonating.Transport = impersonator{next: cmp.Or(httpClient.Transport, http.DefaultTransport)}
	client, err := rest.UnversionedRESTClientForConfigAndClient(dynamic.ConfigFor(config), &impersonating)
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

	discoverer := newDiscoverer(discoveryClient, options.Timers)
	if options.Scales && !options.Namespaced {
		discoverer.scales = &scaleCache{crds: dynamic.New(client).Resource(crdResource), timeout: options.Timers.RequestTimeout}
	}
	if err := discoverer.refresh(ctx); err != nil {
		return nil, fmt.Errorf("discovery: %w", err)
	}
	go discoverer.run(ctx)
	if !options.Namespaced {
		go discoverer.watchAPIExtensions(ctx, metadataClient.Resource(crdResource))
		go discoverer.watchAPIExtensions(ctx, metadataClient.Resource(apiServiceResource))
	}
	return &Pool{
		lifetime:    ctx,
		client:      client,
		discovery:   discoverer,
		options:     options,
		streams:     map[streamKey]*stream{},
		nameStreams: newNameStreamCounts(),
	}, nil
}

// Catalog returns the server's API catalog. The pointer changes only when the content does.
func (p *Pool) Catalog() *apicatalog.Catalog { return p.discovery.catalog.Load() }

// Rediscover has the API catalog read again. It does not wait for the result.
func (p *Pool) Rediscover() { p.discovery.requestRefresh() }

// RecordWrite gives the query's watch, if it is running, an object that came from a write or a live read. No caller
// then sees an older version while the event is on its way. matches says whether the query still selects the object.
// Nobody else may have the object yet, and nobody may change it afterwards.
func (p *Pool) RecordWrite(query Query, object *unstructured.Unstructured, matches bool) {
	if s := p.runningStore(query); s != nil {
		s.recordWrite(object, matches)
	}
}

// RecordDelete tells the query's watch, if it is running, that an object has been deleted.
func (p *Pool) RecordDelete(query Query, object *unstructured.Unstructured) {
	if s := p.runningStore(query); s != nil {
		s.recordDelete(object)
	}
}

// runningStore returns nil if no watch is running for the query.
func (p *Pool) runningStore(query Query) *store {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.streams[streamKey{Query: query}]; s != nil {
		return s.store()
	}
	return nil
}

// acquire returns the stream that serves a key, and starts it if necessary. Each call needs a matching release.
// With namespacedOnly, a name is never served by a stream for all namespaces.
func (p *Pool) acquire(key streamKey, namespacedOnly bool) *stream {
	p.mu.Lock()
	defer p.mu.Unlock()
	if key.mode == oneName && p.streams[key] == nil {
		key = p.streamKeyForName(key, namespacedOnly || p.options.Namespaced)
	}
	s := p.streams[key]
	if s == nil {
		s = p.startStream(key)
		p.streams[key] = s
		p.nameStreams.add(key, 1)
	}
	s.users++
	return s
}

// release stops the stream if the caller was its last user.
func (p *Pool) release(s *stream) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.users--
	if s.users == 0 {
		s.stop()
		delete(p.streams, s.key)
		p.nameStreams.add(s.key, -1)
	}
}

// request waits for a slot, and then calls send with the request timeout. Slots are handed out in turn between
// queues. Writes queue under their namespace and reads under other names, so a read never waits behind those writes.
func (p *Pool) request(ctx context.Context, queue string, send func(context.Context) error) error {
	if slots := p.options.InFlight; slots != nil {
		if err := slots.Acquire(ctx, queue); err != nil {
			return err
		}
		defer slots.Release(queue)
	}
	ctx, cancel := context.WithTimeout(ctx, p.options.Timers.RequestTimeout)
	defer cancel()
	return send(ctx)
}

func (p *Pool) reportFailure(err error) {
	if p.options.OnFailure != nil {
		p.options.OnFailure(err)
	}
}
