package plan

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/tree"
)

// Access is how far a stack may reach in one cluster. It is comparable.
type Access struct {
	// Confined stacks reach only their own namespace.
	Confined bool
	// Namespaces lists, with commas, the only ones in which the hub has rights. Empty means all.
	Namespaces string
	// HubUser is the name that the cluster has for the hub's credential.
	HubUser string
	// IsHub is true when the cluster is the hub itself, and so holds the stack's sources.
	IsHub bool
}

// MayAffect is the one rule between stacks: a stack may hold another's removal, fail it with a cycle, or
// inherit its objects only if they share a namespace of the hub, or it has cluster access.
func MayAffect(actor types.NamespacedName, confined bool, subject types.NamespacedName) bool {
	return !confined || actor.Namespace == subject.Namespace
}

// MayAffect applies the rule to a plan's stack.
func (p *Plan) MayAffect(subject types.NamespacedName) bool {
	return MayAffect(p.Stack, p.Access.Confined, subject)
}

// Covers reports whether the hub has rights in a namespace, or with "" in the cluster as a whole.
func (a Access) Covers(namespace string) bool {
	return a.Namespaces == "" || slices.Contains(strings.Split(a.Namespaces, ","), namespace)
}

func (r Request) needsClusterAccess(what string) string {
	return fmt.Sprintf("%s: to allow that, label the hub's namespace %s with %s=%s", what, r.Stack.Namespace, v1alpha1.AccessLabel, v1alpha1.AccessCluster)
}

// restrictNodes holds a layer to the stack's access. In the current one, what is refused is a fault. In
// an earlier one, it is left alone: lost access is no reason to delete.
func (r Request) restrictNodes(rendered *layer, current bool) {
	rendered.nodes = nil
	for _, member := range rendered.members {
		member.Nodes = slices.DeleteFunc(member.Nodes, func(node *Node) bool {
			if r.isBareHome(node) && current {
				return true
			}
			if node.Policy.Refusal = r.refusalOf(node); node.Policy.Refusal != "" {
				rendered.faults[member.Name] = node.ID.String() + " " + node.Policy.Refusal
			}
			// What the hub cannot even look for would hold up a teardown for ever.
			return !r.Access.Covers(node.ID.Namespace)
		})
		rendered.nodes = append(rendered.nodes, member.Nodes...)
	}
}

func (r Request) restrictNeeds(rendered *layer) {
	for _, member := range rendered.members {
		for need := range member.OutsideNeeds {
			if refusal := r.restrictNeed(need); refusal != "" {
				rendered.faults[member.Name] = refusal
			}
		}
	}
}

// restrictNeed holds a need to the stack's access, or says why it must not be judged at all.
func (r Request) restrictNeed(need *Need) (refusal string) {
	need.Discreet = r.Access.Confined && need.On.Namespace != r.Stack.Namespace
	isSecret := strings.TrimPrefix(need.On.Kind, FederatedPrefix) == SecretKind.Kind
	if need.Discreet && (isSecret || need.ReadyWhen != nil) {
		return r.ReadsBeyond(*need)
	}
	return ""
}

// ReadsBeyond is the refusal of a confined stack's need that would show it what is not its own.
func (r Request) ReadsBeyond(need Need) string {
	return r.needsClusterAccess(fmt.Sprintf("waiting for %s would read beyond the stack's namespace", need))
}

// isBareHome is true for the stack's own Namespace, with nothing to set, where the stack may not
// write Namespaces. Manifests often include it, and it is provided anyway.
func (r Request) isBareHome(node *Node) bool {
	return r.isProvidedHome(node.ID) && len(tree.Without(tree.Object(node.Object.Object, "metadata"), "name", "namespace")) == 0
}

func (r Request) isProvidedHome(id ID) bool {
	return (r.Access.Confined || r.Access.Namespaces != "") && id == ID{GroupKind: NamespaceKind, Name: r.Stack.Namespace}
}

func (r Request) refusalOf(node *Node) string {
	switch {
	case r.Access.Confined && node.ID.Namespace != r.Stack.Namespace:
		return r.needsClusterAccess("is outside the stack's namespace")
	case !r.Access.Covers(node.ID.Namespace):
		return "is outside the namespaces that this cluster was joined for: " + r.Access.Namespaces
	}
	return ""
}
