package assign

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
)

// Peer is what AddRemovalHolds needs to know about a stack.
type Peer struct {
	// Stack is nil if it does not exist. Its bindings still may.
	Stack *v1alpha1.FederatedStack
	// Confined is true if its namespace has no cluster access.
	Confined bool
	Bindings map[string]*v1alpha1.StackBinding
	Open     bindings.RevisionOpener
}

// Peers reads other stacks for AddRemovalHolds.
type Peers struct {
	// Dependents lists the other stacks that may depend on this one across clusters. It is called only if a member
	// is being removed.
	Dependents func() ([]types.NamespacedName, error)
	Read       func(types.NamespacedName) (Peer, error)
}

// AddRemovalHolds makes each cluster keep the members that objects in other clusters still depend on. A dependent
// holds a member if it is being removed too, or if the member is placed nowhere else. The specs must cover all
// clusters. confined is true if the stack's namespace has no cluster access.
func (s *Specs) AddRemovalHolds(in Input, confined bool, peers Peers) error {
	if !s.anyPrevious() {
		return nil
	}
	self := Peer{Stack: in.Stack, Confined: confined, Bindings: s.projectBindings(in), Open: in.Open}
	removed, placed := removedAndPlacedMembers(self)
	if len(removed) == 0 {
		return nil
	}
	finder := newDependentFinder(s, in, self, peers, removed)
	dependents, err := finder.findAll()
	if err != nil {
		return err
	}
	s.setPlacedElsewhere(removed, placed)
	if len(dependents) == 0 {
		return nil
	}
	members, err := finder.memberGraph()
	if err != nil {
		return err
	}
	dependents = withoutCycles(dependents, members)
	finder.markOwnLists(dependents, members)

	holds := holdsByMember(dependents, placed)
	held := slices.Sorted(maps.Keys(holds))
	for cluster, members := range removed {
		spec := s.ByCluster[cluster]
		for _, member := range held {
			if members.Has(member) {
				spec.Holds = append(spec.Holds, holds[member])
			}
		}
	}
	return nil
}

// AddPlacedElsewhere does the part of AddRemovalHolds that reads no other stack: it sets spec.placedElsewhere.
func (s *Specs) AddPlacedElsewhere(in Input) {
	s.setPlacedElsewhere(removedAndPlacedMembers(Peer{Bindings: s.projectBindings(in), Open: in.Open}))
}

// setPlacedElsewhere lets a cluster evaluate by itself a dependency that is newer than the holds.
func (s *Specs) setPlacedElsewhere(removed map[string]sets.Set[string], placed sets.Set[string]) {
	for cluster, members := range removed {
		if elsewhere := members.Intersection(placed); len(elsewhere) > 0 {
			s.ByCluster[cluster].PlacedElsewhere = sets.List(elsewhere)
		}
	}
}

// holdsByMember names, for each member that is held, the first dependent that holds it. Those that wait for a list of
// the stack's own come last.
func holdsByMember(dependents []remoteDependent, placed sets.Set[string]) map[string]v1alpha1.RemovalHold {
	holds := map[string]v1alpha1.RemovalHold{}
	for _, dependent := range dependents {
		member := dependent.edge.To.Member
		if first, held := holds[member]; (!held || first.ByOwnList && !dependent.byOwnList) && dependent.edge.HoldsRemoval(placed.Has(member)) {
			holds[member] = v1alpha1.RemovalHold{Member: member, Message: dependent.message, ByOwnList: dependent.byOwnList}
		}
	}
	return holds
}

func (s *Specs) anyPrevious() bool {
	for _, spec := range s.ByCluster {
		if spec != nil && len(spec.Previous) > 0 {
			return true
		}
	}
	return false
}

// projectBindings returns the bindings as they will be once the specs are written, with the statuses that they have now.
func (s *Specs) projectBindings(in Input) map[string]*v1alpha1.StackBinding {
	projected := map[string]*v1alpha1.StackBinding{}
	for cluster, spec := range s.ByCluster {
		if spec == nil {
			continue
		}
		next := &v1alpha1.StackBinding{Spec: *spec}
		if old := in.Bindings[cluster]; old != nil {
			// The generation goes up below even if the spec is the same. The placeholder makes the spec differ, so that
			// UnchangedSince always says whether the status is still valid.
			next.Spec.Holds = append(slices.Clip(old.Spec.Holds), v1alpha1.RemovalHold{})
			next.Spec.UnchangedSince = bindings.UnchangedSince(old, &next.Spec)
			next.ObjectMeta, next.Status = old.ObjectMeta, old.Status
		}
		next.Generation++
		projected[cluster] = next
	}
	return projected
}

// removedAndPlacedMembers returns the members that are being removed from each cluster, and those that stay in at
// least one. Both may include bindings.WholeStack.
func removedAndPlacedMembers(stack Peer) (removed map[string]sets.Set[string], placed sets.Set[string]) {
	hasPrevious := func(binding *v1alpha1.StackBinding) bool { return len(bindings.Previous(binding)) > 0 }
	if !slices.ContainsFunc(slices.Collect(maps.Values(stack.Bindings)), hasPrevious) {
		return nil, nil
	}
	removed, placed = map[string]sets.Set[string]{}, sets.New[string]()
	byInventory := map[string]sets.Set[string]{}
	for cluster, binding := range stack.Bindings {
		key := membersKey(binding)
		leaving, known := byInventory[key]
		if !known {
			var staying sets.Set[string]
			leaving, staying = leavingAndStayingMembers(binding, stack.Open)
			byInventory[key] = leaving
			maps.Copy(placed, staying)
		}
		if len(leaving) > 0 {
			removed[cluster] = leaving
		}
	}
	return removed, placed
}

// membersKey is equal for bindings whose inventories have the same members, as most in a fleet do.
func membersKey(binding *v1alpha1.StackBinding) string {
	parts := []string{strconv.FormatBool(binding.Spec.Assignment == nil)}
	for _, entry := range withCurrent(binding.Spec.Assignment, bindings.Previous(binding)) {
		parts = append(parts, entry.Revision, strconv.FormatBool(entry.Skipped), strings.Join(entry.Omit, ","))
	}
	return strings.Join(parts, " ")
}

func leavingAndStayingMembers(binding *v1alpha1.StackBinding, open bindings.RevisionOpener) (leaving, staying sets.Set[string]) {
	// The error can be ignored, because a binding whose revision cannot be read removes nothing.
	current, previous, _, _ := bindings.OpenRevisions(binding, open)
	if current != nil {
		staying = current.Content.MemberNames(current.Omit).Insert(bindings.WholeStack)
	}
	earlier := sets.New[string]()
	for _, revision := range previous {
		if !revision.Skipped {
			earlier = earlier.Union(revision.Content.MemberNames(revision.Omit)).Insert(bindings.WholeStack)
		}
	}
	return earlier.Difference(staying), staying
}
