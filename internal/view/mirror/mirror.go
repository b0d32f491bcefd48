package mirror

import (
	"context"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/view/fleet"
)

const (
	// A watch stays silent when the network fails, so the hub is probed.
	probeInterval = 3 * time.Second
	probeTimeout  = 10 * time.Second
	// reconnectInterval is the wait before everything is listed again.
	reconnectInterval = time.Second
	// debounceInterval merges a burst of changes into one.
	debounceInterval = 250 * time.Millisecond
)

// Options say what to mirror.
type Options struct {
	// Namespace is empty for all namespaces.
	Namespace string
	// SystemNamespace, if set, is where the KubeFedClusters are watched too.
	SystemNamespace string
}

// Snapshot is the hub at one moment. It is shared, and must not be changed.
type Snapshot struct {
	// Stacks is nil until the hub has first been read.
	Stacks   fleet.Stacks
	Clusters []*kubefedv1.KubeFedCluster
	// Err says why the hub cannot be read now. The rest is then what was last known.
	Err error
}

// Mirror keeps a copy of the hub up to date.
type Mirror struct {
	hub     client.WithWatch
	options Options

	mu       sync.Mutex
	stacks   store[*v1alpha1.FederatedStack]
	bindings store[*v1alpha1.StackBinding]
	clusters store[*kubefedv1.KubeFedCluster]
	err      error
	// snapshot is nil if it has to be made again.
	snapshot *Snapshot
	// changed is closed, and replaced, at each change.
	changed chan struct{}
}

// New returns a Mirror that is empty until it runs.
func New(hub client.WithWatch, options Options) *Mirror {
	return &Mirror{hub: hub, options: options, changed: make(chan struct{})}
}

// Run follows the hub until ctx ends. After any failure it starts over.
func (m *Mirror) Run(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := m.follow(ctx); ctx.Err() == nil && !isExpired(err) {
			m.update(func() { m.err = Explain(err, m.options.Namespace) })
		}
	}, reconnectInterval)
}

// follow lists everything, and then applies changes until a watch or a probe fails.
func (m *Mirror) follow(ctx context.Context) error {
	if err := m.probe(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return wait.PollUntilContextCancel(ctx, probeInterval, false, func(ctx context.Context) (bool, error) { return false, m.probe(ctx) })
	})
	group.Go(func() error {
		stacks, err := startWatch[*v1alpha1.FederatedStack](ctx, m, group, &v1alpha1.FederatedStackList{}, m.options.Namespace)
		if err != nil {
			return err
		}
		bindings, err := startWatch[*v1alpha1.StackBinding](ctx, m, group, &v1alpha1.StackBindingList{}, m.options.Namespace)
		if err != nil {
			return err
		}
		var clusters store[*kubefedv1.KubeFedCluster]
		if m.options.SystemNamespace != "" {
			if clusters, err = startWatch[*kubefedv1.KubeFedCluster](ctx, m, group, &kubefedv1.KubeFedClusterList{}, m.options.SystemNamespace); err != nil {
				return err
			}
		}
		m.update(func() { m.stacks, m.bindings, m.clusters, m.err = stacks, bindings, clusters, nil })
		return nil
	})
	return group.Wait()
}

func (m *Mirror) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return m.hub.List(ctx, &v1alpha1.StackBindingList{}, client.InNamespace(m.options.Namespace), client.Limit(1))
}

// update makes a change under the lock, and announces it.
func (m *Mirror) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	m.snapshot = nil
	close(m.changed)
	m.changed = make(chan struct{})
}

// Notify announces a change to something that is shown beside the mirror.
func (m *Mirror) Notify() { m.update(func() {}) }

// Snapshot returns the same value until something changes.
func (m *Mirror) Snapshot() *Snapshot {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.snapshot == nil {
		m.snapshot = &Snapshot{Clusters: slices.Collect(maps.Values(m.clusters)), Err: m.err}
		if m.stacks != nil {
			m.snapshot.Stacks = fleet.Join(slices.Collect(maps.Values(m.stacks)), slices.Collect(maps.Values(m.bindings)))
		}
	}
	return m.snapshot
}

// Changes yields at once, then after each burst of changes, and at least once in every interval. It ends with ctx.
func (m *Mirror) Changes(ctx context.Context, interval time.Duration) iter.Seq[struct{}] {
	return func(yield func(struct{}) bool) {
		for ctx.Err() == nil {
			m.mu.Lock()
			changed := m.changed
			m.mu.Unlock()
			if !yield(struct{}{}) {
				return
			}
			select {
			case <-ctx.Done():
			case <-time.After(debounceInterval):
			}
			select {
			case <-ctx.Done():
			case <-changed:
			case <-time.After(interval):
			}
		}
	}
}
