package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/source"
	"fedstack.io/fedstack/internal/hub/tenancy"
	"fedstack.io/fedstack/internal/view/query"
)

// partialStack is a stack that is compiled as the controller would, with those of its sources that are at hand.
type partialStack struct {
	revision *plan.Revision
	outline  plan.Outline
	// unloaded says, for each chart and artifact that has no objects here, what it lacks. It is in the order of the spec.
	unloaded []memberNote
	// lackValues has the charts whose valuesFrom is incomplete.
	lackValues sets.Set[string]
	// forbidden is true if a source is missing because the user may not read it.
	forbidden bool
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
	result.forbidden = slices.ContainsFunc(found.Pending, func(pending *source.PendingError) bool { return apierrors.IsForbidden(pending.Err) })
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

// queryClient returns the client for the questions that need the system namespace.
func (g *globals) queryClient(hub client.WithWatch) *query.Client {
	return query.NewClient(hub, g.systemNamespace, g.renderer).WithAllowedSources(g.allowedSources)
}

// addAllowedSourcesFlag is for the commands that fetch as the controller would.
func (g *globals) addAllowedSourcesFlag(command *cobra.Command) {
	command.Flags().StringVar(&g.allowedSources, "allowed-sources", "",
		"The value of the controller's flag of this name. If you can read the system namespace, you need it for a chart from a new URL that only that flag allows.")
}
