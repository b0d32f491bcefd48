package plan

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/health"
	"fedstack.io/fedstack/internal/util/tree"
)

// Node is one object of a plan, as one assignment has it.
type Node struct {
	ID     ID
	Member string
	// HookGroup is that of the member.
	HookGroup string
	// Render is the render of a chart that this version of the object comes from, or nil.
	Render *RenderedChart
	// Chart is the input of that render. It is nil if no assignment of the plan has that input any more.
	Chart *ChartInput
	Content
	// Dependencies are the object's own. Those of its member apply as well.
	Dependencies []Dependency
	// Wave is the object's Argo CD sync wave.
	Wave   int
	Policy Policy

	// Assignment is the ID of the assignment that this version of the object comes from.
	Assignment string
	// Values is the set that the assignment was rendered with. It is nil if that has no inputs.
	Values *ValueSet
	// PreviousVersions has the object as earlier assignments had it, newest first.
	PreviousVersions []*Node
	// Equivalent is another version that counts as current if the cluster has it already. It may be nil.
	Equivalent *Node
	// OtherHooks has further versions that the same assignment has of the object, each of which is a hook.
	OtherHooks []*Node

	// manifestHash is the hash of the content after overrides, and before inputs or anything else change it.
	manifestHash string
	// assumedID is the ID by which revisions know the object. See Revision.assumedID.
	assumedID ID
}

// Policy says how an object is applied, checked for health and removed.
type Policy struct {
	Health  health.Rule
	Removal Removal
	// Recreate allows deleting the object and creating it again when an immutable field changes.
	Recreate bool
	// Ownership is never empty.
	Ownership     v1alpha1.Ownership
	IgnoredFields []tree.Pointer
	MergedLists   []v1alpha1.MergedList
	// Autoscaling is set for a workload whose replicas belong to an autoscaler of the stack.
	Autoscaling *Autoscaling
	// StrictDrift also has fields removed that were added with kubectl.
	StrictDrift bool
	// LegacyRules is true for an object of a revision with legacy rules. See Revision.LegacyRules.
	LegacyRules bool
	// Placeholder is true for an object that an unrendered chart had, or is likely to have. It is never applied.
	Placeholder bool
	// Sensitive is true if any value of the object may come from a Secret.
	Sensitive bool
	// ChartCRD is true for an object from the crds/ folder of a chart.
	ChartCRD bool
	// LookedUp is true for a Secret that its chart looks up.
	LookedUp bool
	// DeniedMessage is set if the stack has no access to the object, and says why.
	DeniedMessage string
	// IsSource is true for an object on the hub that the stack is read from. Its health is checked, but it
	// is never written.
	IsSource bool
	// UnselectedSinceRestore is true for an object that a selector matched before the hub was restored from
	// a backup. The restore may still bring its source back, so it is not pruned.
	UnselectedSinceRestore bool
	// StaysWithGroup is true for a hook that is pruned only when its whole group is removed.
	StaysWithGroup bool
	// RolledBack is true for an object to prune that a newer revision than the current one desires.
	RolledBack bool
	// NotInInventory is true for an object to prune that no inventory lists. It is looked up only in the
	// watch cache.
	NotInInventory bool
	// PartialProtection is true for a protection policy that lacks a kind because discovery failed for it.
	PartialProtection bool
	// UseHubCredential is true if the object is written with the hub's own credential, without impersonation.
	UseHubCredential bool
	// DeleteOptions has the grace period and propagation policy that a user asked for, if any.
	DeleteOptions metav1.DeleteOptions
}

// Versions iterates over the node itself, its equivalent if it has one, its other hooks and its previous versions.
func (n *Node) Versions(yield func(*Node) bool) {
	if !yield(n) || n.Equivalent != nil && !yield(n.Equivalent) {
		return
	}
	for _, versions := range [][]*Node{n.OtherHooks, n.PreviousVersions} {
		for _, version := range versions {
			if !yield(version) {
				return
			}
		}
	}
}

// Version returns the newest version of the object with the given content hash, or nil.
func (n *Node) Version(hash string) *Node {
	for version := range n.Versions {
		if version.Hash == hash {
			return version
		}
	}
	return nil
}

// VersionFrom returns the version of the object in an assignment. It returns nil if there is none, or if the
// object belonged to another member there.
func (n *Node) VersionFrom(assignment string) *Node {
	for version := range n.Versions {
		if assignment != "" && version.Assignment == assignment && version.Member == n.Member && !version.Policy.Placeholder && !version.LacksInputs() {
			return version
		}
	}
	return nil
}

// IsCurrent reports whether a cluster that has the given version of the object needs no update.
func (n *Node) IsCurrent(version *Node) bool {
	return version != nil && (version == n || version == n.Equivalent)
}

// DefinedKind returns the kind that the object defines, if it is a CustomResourceDefinition.
func (n *Node) DefinedKind() (kind schema.GroupKind, defines bool) {
	return n.definedKind(), n.ID.GroupKind == CRDKind
}
