package plan

import (
	"fmt"
	"slices"
	"strings"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/tree"
)

// Access says what a stack may read and write in one cluster. It is comparable.
type Access struct {
	// Confined is true if the stack is restricted to its own namespace.
	Confined bool
	// Namespaces is a comma-separated list of the only namespaces in which the hub has rights. Empty means all.
	Namespaces string
	// HubUser is the user name of the hub's credential in the cluster.
	HubUser string
	// ClusterUID identifies the cluster. It keys the hashes of Secrets, so it must not be written to any object.
	ClusterUID string
	// IsHub is true when the cluster is the hub itself, and so contains the stack's sources.
	IsHub bool
}

// MayAffect reports whether one stack, the actor, may affect another: hold its removal, fail it with a cycle,
// take over its objects or learn about its content. It may if both are in the same namespace of the hub, or if
// the actor is not confined. Every check of isolation between stacks goes through this function.
func MayAffect(actorNamespace string, actorConfined bool, subjectNamespace string) bool {
	return !actorConfined || actorNamespace == subjectNamespace
}

// MayAffect reports whether the plan's owner may affect another owner.
func (p *Plan) MayAffect(subject Owner) bool {
	return MayAffect(p.Owner.Namespace, p.Access.Confined, subject.Namespace)
}

func mayAffectEachOther(a, b *Plan) bool { return a.MayAffect(b.Owner) && b.MayAffect(a.Owner) }

// Covers reports whether the hub has rights in a namespace. The empty name stands for cluster-scoped objects.
func (a Access) Covers(namespace string) bool {
	return a.Namespaces == "" || slices.Contains(strings.Split(a.Namespaces, ","), namespace)
}

// mayAffect reports whether the stack that is being rendered may affect what is in a namespace.
func (in RenderInput) mayAffect(namespace string) bool {
	return MayAffect(in.Stack.Namespace, in.Access.Confined, namespace)
}

// restrictNodes checks the objects of an assignment against the stack's access. In the current assignment, a
// denied object is a render error. In a previous one it is only marked, and is left alone: losing access is no
// reason to delete.
func (in RenderInput) restrictNodes(rendered *renderedAssignment, current bool) {
	rendered.nodes = nil
	for _, member := range rendered.members {
		member.Nodes = slices.DeleteFunc(member.Nodes, func(node *Node) bool {
			// Manifests often include the stack's Namespace. If it sets nothing, it can be dropped.
			if current && in.isProvidedNamespace(node.ID) && hasOnlyName(node) {
				return true
			}
			if current && in.isProvidedCRD(node) {
				return true
			}
			node.Policy.DeniedMessage = in.writeDeniedMessage(node.ID)
			// The render may well lack this object. If the cluster has it, an earlier render lists it.
			if node.Policy.DeniedMessage != "" && node.Policy.Placeholder {
				return true
			}
			if node.Policy.DeniedMessage != "" {
				rendered.errors[member.Name] = node.ID.String() + " " + node.Policy.DeniedMessage
			}
			// An object that the hub cannot even read would block a teardown forever.
			return !in.Access.Covers(node.ID.Namespace)
		})
		rendered.nodes = append(rendered.nodes, member.Nodes...)
	}
}

// isProvidedNamespace reports whether id is the stack's own Namespace in a cluster where the stack may not write
// Namespaces. It is created for the stack there, or exists already.
func (in RenderInput) isProvidedNamespace(id ID) bool {
	return (in.Access.Confined || in.Access.Namespaces != "") && id == namespaceID(in.Stack.Namespace)
}

func hasOnlyName(node *Node) bool {
	return len(tree.Without(tree.Object(node.Object.Object, "metadata"), "name", "namespace")) == 0
}

// writeDeniedMessage says why the stack may not write an object. It is empty if the stack may.
func (in RenderInput) writeDeniedMessage(id ID) string {
	switch {
	case !in.mayAffect(id.Namespace):
		return in.withClusterAccessHint("is outside the stack's namespace")
	case !in.Access.Covers(id.Namespace):
		return "is outside the namespaces that this cluster was joined for: " + in.Access.Namespaces
	}
	return ""
}

// restrictDependencies checks the external dependencies of an assignment against the stack's access.
func (in RenderInput) restrictDependencies(rendered *renderedAssignment) {
	for _, member := range rendered.members {
		for dependency := range member.ExternalDependencies {
			if denied := in.restrictDependency(dependency); denied != "" {
				rendered.errors[member.Name] = denied
			}
		}
	}
}

// restrictDependency sets RedactReason on a dependency outside a confined stack's namespace. It returns a
// message if the dependency must not be evaluated at all, because even the result would reveal content.
func (in RenderInput) restrictDependency(dependency *Dependency) (deniedMessage string) {
	dependency.RedactReason = !in.mayAffect(dependency.Target.Namespace)
	isSecret := strings.TrimPrefix(dependency.Target.Kind, FederatedPrefix) == SecretKind.Kind
	if dependency.RedactReason && (isSecret || dependency.ReadyWhen != nil) {
		return in.ReadDeniedMessage(*dependency)
	}
	return ""
}

// ReadDeniedMessage explains that a confined stack may not evaluate a dependency, and how to allow it.
func (in RenderInput) ReadDeniedMessage(dependency Dependency) string {
	return in.withClusterAccessHint(fmt.Sprintf("waiting for %s would read beyond the stack's namespace", dependency))
}

func (in RenderInput) withClusterAccessHint(problem string) string {
	return fmt.Sprintf("%s: to allow that, label the hub's namespace %s with %s=%s", problem, in.Stack.Namespace, v1alpha1.AccessLabel, v1alpha1.AccessCluster)
}
