// Package plan compiles a stack into a revision, and renders revisions into one cluster's plan.
// It does no I/O.
package plan

import (
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/graph"
	"fedstack.io/fedstack/internal/health"
	"fedstack.io/fedstack/internal/tree"
)

// Kinds that are treated specially.
var (
	NamespaceKind  = schema.GroupKind{Kind: "Namespace"}
	SecretKind     = schema.GroupKind{Kind: "Secret"}
	JobKind        = schema.GroupKind{Group: "batch", Kind: "Job"}
	DefinitionKind = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	StackKind      = schema.GroupKind{Group: v1alpha1.GroupVersion.Group, Kind: v1alpha1.StackKind}
)

// ID is an object's identity. The API version and the member's name are no part of it.
type ID struct {
	schema.GroupKind
	Namespace, Name string
}

// IDOf returns the identity of a live object.
func IDOf(object *unstructured.Unstructured) ID {
	return ID{GroupKind: object.GroupVersionKind().GroupKind(), Namespace: object.GetNamespace(), Name: object.GetName()}
}

// String is for people.
func (id ID) String() string {
	if id.Namespace == "" {
		return id.Kind + " " + id.Name
	}
	return id.Kind + " " + id.Namespace + "/" + id.Name
}

// Key is for storage: it is unambiguous, and never changes form.
func (id ID) Key() string {
	return strings.Join([]string{id.Group, id.Kind, id.Namespace, id.Name}, "/")
}

// Node returns the wanted or retired object with an identity, or nil.
func (p *Plan) Node(id ID) *Node { return p.byID[id] }

// Wants reports whether the current revision has an object.
func (p *Plan) Wants(id ID) bool { return !p.retired.Has(id) && p.byID[id] != nil }

// MemberOf names the member that has an object.
func (p *Plan) MemberOf(id ID) string { return p.byID[id].Member }

// Where says where the target of a Need is looked for.
type Where int

const (
	// InStack is an object, or a whole member, of the same plan.
	InStack Where = iota
	// InCluster is any object in the plan's cluster.
	InCluster
	// OnHub is a stack, a member of one, or a KubeFed object.
	OnHub
)

// Need is an edge of any kind. It is comparable, so that equal needs are judged once.
type Need struct {
	Where Where
	// On is empty for a need on a member of the same plan. For a KubeFed object, its group and
	// scope are as written: only the hub's discovery can settle them.
	On         ID
	APIVersion string
	// GroupKnown is true when On has the group although there is no APIVersion.
	GroupKnown bool
	Member     string
	// OnWave makes it a need on all objects of the plan in that Wave.
	OnWave    bool
	Wave      int
	Until     v1alpha1.Level
	ReadyWhen *health.Expression

	Inferred, Optional, AllClusters bool
	// AnyRevision is true when whichever revision of the target a cluster has will do.
	AnyRevision bool
	// Discreet is true when the stack may learn whether the target is ready, but not why.
	Discreet bool
}

// Stack returns the stack that the need names, if it names one.
func (n Need) Stack() (types.NamespacedName, bool) {
	return types.NamespacedName{Namespace: n.On.Namespace, Name: n.On.Name}, n.Where == OnHub && n.On.GroupKind == StackKind
}

// String names what is waited for.
func (n Need) String() string {
	stack, isStack := n.Stack()
	switch {
	case isStack && n.Member != "":
		return n.Member + " of stack " + stack.String()
	case isStack:
		return "stack " + stack.String()
	case n.Member != "":
		return n.Member
	case n.OnWave:
		return "sync wave " + strconv.Itoa(n.Wave)
	}
	return n.On.String()
}

// Removal says what becomes of an object that is no longer wanted, from the mildest up.
type Removal int

const (
	// Keep drops the claim and leaves the object.
	Keep Removal = iota
	// Spare is Keep for an object that is the stack's alone. A shared one has its fields withdrawn.
	Spare
	// DeleteIfCreated deletes the object only if a stack created it.
	DeleteIfCreated
	// Delete deletes the object.
	Delete
)

// Policy is how a node is treated.
type Policy struct {
	Health   health.Rule
	Removal  Removal
	Recreate bool
	// Ownership is never empty.
	Ownership v1alpha1.Ownership
	Ignored   []tree.Pointer
	Merged    []v1alpha1.MergedList
	// Refusal says why the stack may not write to a retired object, if it may not.
	Refusal string
	// Source is true for an object that the stack is read from. It is judged, and never written.
	Source bool
	// Unseen is true for a retired object that a selector may be about to give again.
	Unseen bool
	// RolledBack is true for a retired object that a newer revision than the current one wants.
	RolledBack bool
	// Unlikely is true for a retired object that is in no inventory, and is looked for only in the watch.
	Unlikely bool
	// Partial is true for protection that leaves out a kind which cannot be discovered.
	Partial bool
	// AsHub has it written with the hub's own credential.
	AsHub bool
	// Deletion has the grace period and propagation that a user has asked for, if any.
	Deletion metav1.DeleteOptions
}

// Node is one object of a plan.
type Node struct {
	ID     ID
	Member string
	Content
	// Needs are the node's own edges. Those of its member apply as well.
	Needs  []Need
	Wave   int
	Policy Policy

	// Assignment is the ID of the assignment that this version of the object comes from.
	Assignment string
	// Earlier has the object as earlier assignments had it, newest first.
	Earlier []*Node
	// Equivalent is other content that counts as current, if a cluster has it already.
	Equivalent *Node

	// written is the identity as the revision has it, before the cluster says whether the kind is namespaced.
	written ID
}

// Versions yields the node, and then its earlier versions.
func (n *Node) Versions(yield func(*Node) bool) {
	more := yield(n) && (n.Equivalent == nil || yield(n.Equivalent))
	for i := 0; more && i < len(n.Earlier); i++ {
		more = yield(n.Earlier[i])
	}
}

// Version returns the newest version of the object whose content has a hash, or nil.
func (n *Node) Version(hash string) *Node {
	for version := range n.Versions {
		if version.Hash == hash {
			return version
		}
	}
	return nil
}

// VersionFrom returns the version that the object's member had in an assignment, or nil.
func (n *Node) VersionFrom(assignment string) *Node {
	for version := range n.Versions {
		if assignment != "" && version.Assignment == assignment && version.Member == n.Member {
			return version
		}
	}
	return nil
}

// IsCurrent reports whether a version of the object needs no update.
func (n *Node) IsCurrent(version *Node) bool {
	return version != nil && (version == n || version == n.Equivalent)
}

// Content is an object as it is to be applied, but for its namespace and its claim.
type Content struct {
	// Object is shared between plans and must not be changed.
	Object *unstructured.Unstructured
	Hash   string
	// Run is set for a Job. It changes when the Job has to run again.
	Run string
}

// Member is a member that is placed in the plan's cluster.
type Member struct {
	Name  string
	Needs []Need
	Nodes []*Node
	// Undecided members wait to learn whether the cluster gets a share of the replicas that they go with.
	Undecided bool
}

// OutsideNeeds visits the needs of the member, and of its objects, that lead beyond the plan. It
// also gives the objects that have each.
func (m *Member) OutsideNeeds(visit func(*Need, []*Node) bool) {
	each := func(needs []Need, nodes []*Node) bool {
		for i := range needs {
			if needs[i].Where != InStack && !visit(&needs[i], nodes) {
				return false
			}
		}
		return true
	}
	more := each(m.Needs, m.Nodes)
	for i := 0; more && i < len(m.Nodes); i++ {
		more = each(m.Nodes[i].Needs, m.Nodes[i:i+1])
	}
}

// Step is a vertex of the teardown graph.
type Step struct {
	// Retired is nil for a vertex that only passes order on.
	Retired *Node
	// Needs indexes the steps, all later ones, that must outlast this one.
	Needs []int
}

// Plan is what one stack wants in one cluster, and what it no longer wants there. It is immutable.
type Plan struct {
	Stack types.NamespacedName
	// Leaving is true when the whole stack is being removed from the cluster.
	Leaving bool
	// Members and Want are in dependency order.
	Members []*Member
	Want    []*Node
	Divided []Divided
	// Retire lists objects that the cluster may still have, and Teardown orders them.
	Retire   []*Node
	Teardown []Step
	// Access is what the plan was checked against, and ServiceAccount what it asks to act as.
	Access         Access
	ServiceAccount string
	// Assignments has the IDs of the assignments that the plan was made from, the current one first.
	Assignments []string
	// Guard has the nodes of the stack's protection, wanted or retired, the policy first.
	Guard []*Node
	// Faults says, by member, why the revision cannot be rendered for this cluster. A plan with
	// faults causes no write.
	Faults map[string]string

	// edges are the plan's own, from all its revisions. The first wantEdges are the current one's.
	edges     []graph.Edge[vertex]
	wantEdges int
	// disputed has all edges of all revisions, if some had to yield to those of a newer one.
	disputed  []versionedEdge
	reliances []reliance
	remote    []RemoteEdge
	byID      map[ID]*Node
	retired   sets.Set[ID]
}
