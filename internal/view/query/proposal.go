package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/chart/fetch"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/revisionstore"
	"fedstack.io/fedstack/internal/hub/source"
	"fedstack.io/fedstack/internal/hub/tenancy"
	"fedstack.io/fedstack/internal/kube/manifest"
	"fedstack.io/fedstack/internal/view/diff"
)

// fluxSourceGroup is the API group of the sources whose status says where to download from.
const fluxSourceGroup = "source.toolkit.fluxcd.io"

// asAdmitted returns no more of a tenant's proposal than applying it in a namespace would have put on the hub.
func (p Proposal) asAdmitted(namespace string) (Proposal, error) {
	if p.Stack.Namespace != namespace {
		return Proposal{}, fmt.Errorf("a query in namespace %s can only be about a stack of that namespace", namespace)
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(p.Stack)
	if err != nil {
		return Proposal{}, err
	}
	document := manifest.Document{Object: &unstructured.Unstructured{Object: content}}
	document.Object.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.StackKind))
	if p.Stack, err = document.Stack(namespace); err != nil {
		return Proposal{}, err
	}
	// A status in a file could send the controller to any address, so Flux's sources are read from the hub.
	p.Sources = slices.DeleteFunc(slices.Clone(p.Sources), func(object *unstructured.Unstructured) bool {
		return object == nil || object.GroupVersionKind().Group == fluxSourceGroup
	})
	return p, nil
}

// compile returns the revision that the controller would make of a proposal. It fetches a chart or an artifact only
// if the stack's newest revision does not have it.
func (a Answerer) compile(ctx context.Context, proposal Proposal) (*plan.Revision, error) {
	stack, sources := proposal.Stack, source.NewFileHub(ctx, a.Client, proposal.Stack.Namespace, proposal.Sources)
	var found source.Found
	if source.UsesPackages(stack) {
		env, err := a.sourceEnvironment(ctx, stack)
		if err != nil {
			return nil, err
		}
		loader := source.Loader{Renderer: a.Renderer, Fetcher: fetch.New(fetch.Options{Renderer: a.Renderer, Clock: a.Timers.Clock})}
		if found, err = loader.Load(ctx, stack, sources, env); err != nil {
			return nil, err
		}
	} else {
		found = source.Find(stack, sources)
	}
	revision, err := found.Compile()
	if _, isRefused := errors.AsType[*fetch.RefusedError](err); isRefused && a.AllowedSources == "" && a.Audience == diff.Administrator {
		return nil, fmt.Errorf("%w. If the controller's flag allows it, pass the same flag to this command", err)
	}
	return revision, cmp.Or(err, found.Err)
}

// sourceEnvironment allows an administrator each URL that the controller has fetched for the stack's newest revision,
// because a command cannot read the controller's --allowed-sources.
func (a Answerer) sourceEnvironment(ctx context.Context, stack *v1alpha1.FederatedStack) (source.Environment, error) {
	tenant, err := tenancy.Get(ctx, a, stack.Namespace, a.Namespace)
	if err != nil {
		return source.Environment{}, err
	}
	key, store := client.ObjectKeyFromObject(stack), revisionstore.NewReader(a.Client, a.Namespace)
	env := source.Environment{Tenant: tenant, AllowedSources: a.AllowedSources, Revisions: store}
	if tenant.ClusterAccess || a.Audience != diff.Administrator {
		return env, nil
	}
	history, err := store.History(ctx, key)
	if err != nil {
		return source.Environment{}, fmt.Errorf("reading the revisions of %s: %w", key, err)
	}
	if len(history.Revisions) == 0 {
		return env, nil
	}
	newest, err := store.Open(ctx, key, history.Revisions[0].Hash)
	if err != nil {
		return source.Environment{}, fmt.Errorf("reading revision %d of %s: %w", history.Revisions[0].Number, key, err)
	}
	live := &v1alpha1.FederatedStack{}
	if err := a.Get(ctx, key, live); client.IgnoreNotFound(err) != nil {
		return source.Environment{}, fmt.Errorf("reading stack %s: %w", key, err)
	}
	for _, member := range slices.Concat(live.Spec.Members, stack.Spec.Members) {
		if location := plan.LocationOf(&member); location != nil && location.URL != "" {
			if _, _, pinned := newest.Pinned(&member); pinned {
				env.AllowedSources += "," + location.URL
			}
		}
	}
	return env, nil
}
