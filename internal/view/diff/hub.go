package diff

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/cluster/resolve"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/timing"
)

// Audience says whom a result is for.
type Audience int

const (
	// Viewer may read the stacks and the ConfigMaps of one namespace, but not its Secrets.
	Viewer Audience = iota
	// Editor may also write those stacks, and so may learn whatever applying one could show.
	Editor
	// Administrator can read the clusters' tokens.
	Administrator
)

// Hub is what a comparison reads. Its client must be allowed to read the system namespace.
type Hub struct {
	client.Client
	// Namespace is the system namespace.
	Namespace string
	// Renderer renders the charts that have no stored render.
	Renderer resolve.Renderer
	Timers   *timing.Timers
	Audience Audience
	// Tunnels leads to the clusters that are behind agents. It may be nil.
	Tunnels connection.Tunnels
}

// BindingOf returns a stack's binding to a cluster. If there is none, it returns a new one that has no assignment.
func (h Hub) BindingOf(ctx context.Context, stack *v1alpha1.FederatedStack, cluster string) (*v1alpha1.StackBinding, error) {
	key, binding := client.ObjectKeyFromObject(stack), &v1alpha1.StackBinding{}
	switch err := h.Get(ctx, bindings.Key(key, cluster), binding); {
	case apierrors.IsNotFound(err):
		return bindings.New(key, &v1alpha1.StackBindingSpec{Stack: stack.Name, Cluster: cluster}), nil
	case err != nil:
		return nil, fmt.Errorf("reading the binding of stack %s for cluster %s: %w", stack.Name, cluster, err)
	}
	return binding, nil
}

func (h Hub) joinedCluster(ctx context.Context, name string) (*kubefedv1.KubeFedCluster, error) {
	record := &kubefedv1.KubeFedCluster{}
	err := h.Get(ctx, client.ObjectKey{Namespace: h.Namespace, Name: name}, record)
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("cluster %s is not joined: list the clusters with fedstackctl clusters", name)
	}
	return record, err
}

// withheldMembers says, by member, why the audience is not shown its content. Masking does not cover these: their
// objects are no Secrets, but come from something that a viewer cannot read.
func (h Hub) withheldMembers(revisions ...*plan.Revision) map[string]string {
	withheld := map[string]string{}
	for _, revision := range revisions {
		for _, member := range revision.MemberSpecs() {
			if source := closedSource(member); source != "" && h.Audience == Viewer {
				withheld[member.Name] = "its objects come from " + source + ", so it takes the edit role to see them"
			}
		}
	}
	return withheld
}

// closedSource describes a member's source, unless whoever can view the stack can read that too.
func closedSource(member *v1alpha1.Member) string {
	location := plan.LocationOf(member)
	var kind v1alpha1.SourceKind
	switch {
	case member.Ref != nil:
		kind = member.Ref.SourceKind
	case member.Selector != nil:
		kind = member.Selector.SourceKind
	case member.Bundle != nil:
		kind = v1alpha1.SourceKind{APIVersion: "v1", Kind: member.Bundle.Kind}
	case member.Chart != nil && member.Chart.Archive != nil:
		kind = v1alpha1.SourceKind{APIVersion: "v1", Kind: member.Chart.Archive.Kind}
	case location != nil && location.SourceRef != nil:
		return "a Flux source"
	case location != nil && location.SecretRef != nil:
		return "a URL that needs credentials"
	}
	if slices.Contains([]v1alpha1.SourceKind{{}, {APIVersion: "v1", Kind: "ConfigMap"}}, kind) {
		return ""
	}
	return "a " + kind.Kind + " on the hub"
}
