package source

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/chart/fetch"
	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/revisionstore"
	"fedstack.io/fedstack/internal/hub/tenancy"
	"fedstack.io/fedstack/internal/util/timing"
)

// Renderer is the part of a *renderer.Pool that a Loader uses.
type Renderer interface {
	LoadChart(context.Context, renderer.SourceRequest) (renderer.Chart, error)
	BuildManifests(context.Context, renderer.SourceRequest) ([]json.RawMessage, error)
	RenderChart(context.Context, renderer.ChartRequest, renderer.Lookup) (renderer.ChartResult, error)
}

// Fetcher is the part of a *fetch.Fetcher that a Loader uses.
type Fetcher interface {
	Chart(context.Context, fetch.Request) (fetch.Result, error)
	Artifact(context.Context, fetch.Request) (fetch.Result, error)
	Download(ctx context.Context, tenant, url, digest string) ([]byte, error)
}

// Revisions is the part of a *revisionstore.Store that a Loader uses.
type Revisions interface {
	History(context.Context, types.NamespacedName) (revisionstore.History, error)
	Open(ctx context.Context, stack types.NamespacedName, hash string) (*plan.Revision, error)
}

// Loader loads the charts and artifacts of all stacks of a process. It is safe for concurrent use.
type Loader struct {
	Renderer Renderer
	// Fetcher is nil for a command that works offline. A member with a url or a sourceRef is then pending.
	Fetcher Fetcher

	slots fetchSlots
}

// Environment is what a stack's packages depend on, besides its spec and the objects that it names.
type Environment struct {
	// Tenant is the stack's namespace.
	Tenant tenancy.Tenant
	// AllowedSources is the value of the controller's --allowed-sources.
	AllowedSources string
	// Revisions supplies pins and outlines. It may be nil.
	Revisions Revisions
}

// Load is Find for a command: it also waits for the stack's charts and artifacts, and for the outlines of its charts.
// As in the controller, a location that the stack's newest revision has pinned is not looked up. It returns an error
// only if ctx ends or the revisions cannot be read.
func (l *Loader) Load(ctx context.Context, stack *v1alpha1.FederatedStack, hub Hub, env Environment) (Found, error) {
	finished := make(chan struct{}, 1)
	resolver := l.NewResolver(ctx, timing.Default(), func() {
		select {
		case finished <- struct{}{}:
		default:
		}
	})
	defer resolver.Close()
	resolver.once = true
	for found := Find(stack, hub); ; {
		resolved, err := resolver.Resolve(ctx, found, env)
		inProgress := slices.ContainsFunc(resolved.Pending, func(pending *PendingError) bool { return errors.Is(pending, errInProgress) })
		if err != nil || !inProgress && !resolver.isFetching() {
			return resolved, err
		}
		select {
		case <-finished:
		case <-ctx.Done():
			return Found{}, ctx.Err()
		}
	}
}
