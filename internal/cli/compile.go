package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/chart/fetch"
	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/revisionstore"
	"fedstack.io/fedstack/internal/hub/source"
	"fedstack.io/fedstack/internal/hub/tenancy"
)

// partialStack is a stack that is compiled as the controller would, with those of its sources that are at hand.
type partialStack struct {
	revision *plan.Revision
	outline  plan.Outline
	// unloaded says, for each chart and artifact that has no objects here, what it lacks. It is in the order of the spec.
	unloaded []memberNote
	// lackValues has the charts whose valuesFrom is incomplete.
	lackValues sets.Set[string]
}

type memberNote struct{ member, reason string }

// unknownMembers returns the members that are unloaded, and the charts that do not render without a cluster.
func (s partialStack) unknownMembers() []memberNote {
	unknown := slices.Clone(s.unloaded)
	for _, member := range s.outline.Members {
		if cause := s.revision.ChartOutlines()[member.Name].Error; cause != "" {
			unknown = append(unknown, memberNote{member.Name, "its chart does not render without a cluster: " + cause})
		}
	}
	return unknown
}

// compileOffline fetches nothing. A member whose source is missing is not an error, and has no objects. revisions
// supplies the charts and artifacts that the hub has stored. It may be nil.
func (g *globals) compileOffline(ctx context.Context, stack *v1alpha1.FederatedStack, sources source.FileHub, revisions source.Revisions) (partialStack, error) {
	result := partialStack{lackValues: sets.New[string]()}
	stack = stack.DeepCopy()
	for _, member := range stack.Spec.Members {
		if chart := member.Chart; chart != nil {
			chart.ValuesFrom = slices.DeleteFunc(chart.ValuesFrom, func(reference v1alpha1.ValuesReference) bool {
				missing := isMissing(sources, reference.Kind, reference.Name)
				if missing {
					result.lackValues.Insert(member.Name)
				}
				return missing
			})
		}
	}
	// Nothing is fetched, so there is no source to refuse.
	loader, env := source.Loader{Renderer: g.renderer}, source.Environment{Tenant: tenancy.Tenant{ClusterAccess: true}, Revisions: revisions}
	found, err := loader.Load(ctx, stack, sources, env)
	if err != nil {
		return result, err
	}
	if result.revision, err = found.Compile(); err != nil {
		return result, err
	}
	for i := range stack.Spec.Members {
		member := &stack.Spec.Members[i]
		index := slices.IndexFunc(found.Pending, func(pending *source.PendingError) bool { return pending.Member == member.Name })
		if index >= 0 && plan.LocationOf(member) != nil {
			result.unloaded = append(result.unloaded, memberNote{member.Name, whyUnloaded(member, found.Pending[index])})
		}
	}
	result.outline, err = result.revision.Outline()
	return result, err
}

func isMissing(sources source.FileHub, kind, name string) bool {
	object, _ := sources.Get(v1alpha1.SourceKind{APIVersion: "v1", Kind: kind}, name)
	return object == nil
}

func whyUnloaded(member *v1alpha1.Member, pending *source.PendingError) string {
	switch location := plan.LocationOf(member); {
	case errors.Is(pending, renderer.ErrNotInstalled):
		return renderer.ErrNotInstalled.Error()
	case location.URL != "":
		return "this command does not fetch from " + location.URL
	case location.SourceRef != nil:
		return "this command does not fetch from " + location.SourceRef.Kind + " " + location.SourceRef.Name
	}
	return fmt.Sprintf("%s: %v", pending.Source, pending.Err)
}

// compileForHub returns the revision that the controller would make of a stack. It fetches a chart or an artifact only
// if the stack's newest revision does not have it.
func (g *globals) compileForHub(ctx context.Context, hub client.Client, stack *v1alpha1.FederatedStack, sources source.FileHub) (*plan.Revision, error) {
	var found source.Found
	if source.UsesPackages(stack) {
		env, err := g.sourceEnvironment(ctx, hub, stack)
		if err != nil {
			return nil, err
		}
		loader := source.Loader{Renderer: g.renderer, Fetcher: fetch.New(fetch.Options{Renderer: g.renderer, Clock: clock.RealClock{}})}
		if found, err = loader.Load(ctx, stack, sources, env); err != nil {
			return nil, err
		}
	} else {
		found = source.Find(stack, sources)
	}
	revision, err := found.Compile()
	if _, isRefused := errors.AsType[*fetch.RefusedError](err); isRefused && g.allowedSources == "" {
		return nil, fmt.Errorf("%w. If the controller's flag allows it, pass the same flag to this command", err)
	}
	return revision, cmp.Or(err, found.Err)
}

// sourceEnvironment cannot read the controller's --allowed-sources. So it also allows each URL that the controller has
// fetched for the stack's newest revision.
func (g *globals) sourceEnvironment(ctx context.Context, hub client.Client, stack *v1alpha1.FederatedStack) (source.Environment, error) {
	tenant, err := tenancy.Get(ctx, hub, stack.Namespace, g.systemNamespace)
	if err != nil {
		return source.Environment{}, err
	}
	key, store := client.ObjectKeyFromObject(stack), revisionstore.NewReader(hub, g.systemNamespace)
	history, err := store.History(ctx, key)
	if err != nil {
		return source.Environment{}, fmt.Errorf("reading the revisions of %s: %w", key, err)
	}
	env := source.Environment{Tenant: tenant, AllowedSources: g.allowedSources, Revisions: store}
	if len(history.Revisions) == 0 || tenant.ClusterAccess {
		return env, nil
	}
	newest, err := store.Open(ctx, key, history.Revisions[0].Hash)
	if err != nil {
		return source.Environment{}, fmt.Errorf("reading revision %d of %s: %w", history.Revisions[0].Number, key, err)
	}
	live := &v1alpha1.FederatedStack{}
	if err := hub.Get(ctx, key, live); client.IgnoreNotFound(err) != nil {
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

// addAllowedSourcesFlag is for the commands that fetch as the controller would.
func (g *globals) addAllowedSourcesFlag(command *cobra.Command) {
	command.Flags().StringVar(&g.allowedSources, "allowed-sources", "",
		"The value of the controller's flag of this name. Needed to compare or render a chart from a new URL that only that flag allows.")
}
