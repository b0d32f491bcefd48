package plan

import (
	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/health"
)

// Location says where the target of a dependency is looked up.
type Location int

const (
	// InStack means that the target is an object, a member or a sync wave of the same plan.
	InStack Location = iota
	// InCluster means that the target is any object in the plan's cluster.
	InCluster
	// OnHub means that the target is a stack, a member of a stack, or one of KubeFed's federated objects.
	OnHub
)

// Dependency is something that an object or a member waits for. It is comparable, so that equal dependencies
// are evaluated only once.
type Dependency struct {
	Location Location
	// Target is empty for a dependency on a member or a wave of the same plan. For a federated object, the
	// group and the namespace are as the user wrote them, because only the hub's discovery can resolve them.
	Target     ID
	APIVersion string
	// GroupKnown is true when the group of Target is known although APIVersion is empty.
	GroupKnown bool
	// Member names a member of the same plan, or of the stack that Target names.
	Member string
	// OnWave makes it a dependency on all objects in a sync wave. Wave and WaveOf are as in SyncWave.
	OnWave bool
	Wave   int
	WaveOf string

	Until     v1alpha1.Level
	ReadyWhen *health.Expression
	// Input is set if the dependent also needs a value from the target.
	Input *Input

	// Inferred is true if the dependency was derived from the objects, and not declared by the user.
	Inferred bool
	// Optional is true if the dependency is skipped in clusters where the target is not placed.
	Optional bool
	// AllClusters is true if the dependency must be met in every cluster where the target is placed.
	AllClusters bool
	// AnyRevision is true if any revision of the target meets the dependency, and not only the latest.
	AnyRevision bool
	// RedactReason is true if the stack may learn whether the target is ready, but not why.
	RedactReason bool
}

// Stack returns the stack that the dependency targets, and false if it targets something else.
func (d Dependency) Stack() (types.NamespacedName, bool) {
	return types.NamespacedName{Namespace: d.Target.Namespace, Name: d.Target.Name}, d.Location == OnHub && d.Target.GroupKind == StackKind
}

// String names the target in a message.
func (d Dependency) String() string {
	stack, isStack := d.Stack()
	switch {
	case d.Input != nil:
		return "input " + d.Input.Name + " from " + d.Input.From()
	case isStack:
		return MemberRef{Stack: stack, Member: d.Member}.String()
	case d.Member != "":
		return d.Member
	case d.OnWave:
		return d.SyncWave().String()
	}
	return d.Target.String()
}
