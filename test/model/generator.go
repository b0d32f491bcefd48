package model

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
)

const (
	platformStacks = 4
	maxMembers     = 5
	// maxOutage is the most edits that a suspension, a drain, a missing source, a stopped registry or an unjoin lasts.
	maxOutage = 16
)

// stack is a stack as the generator has last written it.
type stack struct {
	id                   Stack
	spec                 Spec
	deleted, everDeleted bool
	// contested is true once it has listed an object that another stack has listed.
	contested bool
	// unowned is an object that FedStack did not create. Only this stack may list it.
	unowned Object
}

// outage is the planned end of a suspension, a drain, a missing source, a stopped registry or an unjoin.
type outage struct {
	end Edit
	due int
}

// Generator makes random edits. They depend only on its seed, not on the outcome of earlier edits.
type Generator struct {
	// Platform and Tenant are the namespaces that it uses. The hub and the clusters must have both.
	Platform, Tenant string

	random  *rand.Rand
	stacks  []*stack
	queue   []Edit
	outages []outage
	// nextOwners maps each object that several stacks have listed to the stack that added it last.
	nextOwners            map[string]*stack
	count, version, names int
	// awaited has the members that a dependency has ever named, and renamed those that were ever renamed. None is in both.
	awaited, renamed sets.Set[string]
	// producers has the names of all members that have had an output.
	producers sets.Set[string]
	// Bugs hide where edits interact, so an edit often has the same stack and object as the one before.
	focus  *stack
	object string
}

// NewGenerator returns a generator whose namespaces start with a prefix.
func NewGenerator(seed uint64, prefix string) *Generator {
	g := &Generator{Platform: prefix + "-platform", Tenant: prefix + "-" + tenantSuffix, random: rand.New(rand.NewPCG(seed, 0)), nextOwners: map[string]*stack{}}
	g.awaited, g.renamed, g.producers = sets.New[string](), sets.New[string](), sets.New[string]()
	for i := range platformStacks + 1 {
		s := &stack{id: Stack{Namespace: g.Platform, Name: fmt.Sprint("s", i)}}
		if i == platformStacks {
			s.id = Stack{Namespace: g.Tenant, Name: tenantSuffix}
		}
		s.unowned = Object{Kind: ConfigMap, Namespace: s.id.Namespace, Name: "theirs-" + s.id.Name}
		for _, cluster := range Clusters() {
			g.queue = append(g.queue, Edit{Action: Plant, Cluster: cluster, Object: s.unowned})
		}
		g.stacks, g.focus = append(g.stacks, s), s
		g.create(s)
		// The first revision has no stages, so that Prod too is likely to have objects that later edits put at risk.
		first := s.set()
		first.Spec.Gated, first.Spec.AutoRollback = false, false
		g.queue = append(g.queue, first)
	}
	return g
}

func (g *Generator) percent(chance int) bool { return g.random.IntN(100) < chance }

func pick[T any](g *Generator, among ...T) T { return among[g.random.IntN(len(among))] }

func (s *stack) set() Edit { return Edit{Action: Set, Stack: s.id, Spec: s.spec.clone()} }

func (g *Generator) create(s *stack) {
	s.deleted, s.spec = false, Spec{Clusters: Clusters(), Gated: g.percent(60)}
	s.spec.AutoRollback = s.spec.Gated && g.percent(20)
	s.spec.Strict, s.spec.AdoptByDefault, s.spec.NeedsCanary = g.percent(30), g.percent(30), g.percent(50)
	if g.percent(35) {
		s.spec.Hooks = Stack{Namespace: s.id.Namespace, Name: g.newObject(s.id.Name+"x", Job, "").Name}
	}
	for range 2 + g.random.IntN(2) {
		g.add(s)
	}
	if g.percent(40) {
		g.addValueMember(s)
	}
	g.changeDependency(s)
}

// Next returns the next edit.
func (g *Generator) Next() Edit {
	if len(g.queue) > 0 {
		next := g.queue[0]
		g.queue = g.queue[1:]
		return next
	}
	g.count++
	if i := slices.IndexFunc(g.outages, func(o outage) bool { return o.due <= g.count }); i >= 0 {
		end := g.outages[i].end
		g.outages = slices.Delete(g.outages, i, i+1)
		return end
	}
	for {
		s := g.refocus()
		if s.deleted {
			if g.percent(30) {
				g.create(s)
				return s.set()
			}
			g.focus = pick(g, g.stacks...)
			continue
		}
		// Without frequent fixes, most stacks would soon be stuck and cause no writes to check.
		if g.percent(40) && g.tryChange(s, g.fix) {
			return s.set()
		}
		if g.percent(62) {
			if g.tryChange(s, g.specChange(s)) {
				return s.set()
			}
		} else if edit, possible := g.operation(s); possible {
			return edit
		}
	}
}

// tryChange applies a change, and reports whether it had any effect.
func (g *Generator) tryChange(s *stack, change func(*stack)) bool {
	before := s.spec.clone()
	change(s)
	g.dropStaleInputs(s)
	return !reflect.DeepEqual(before, s.spec.clone())
}

// refocus picks the stack for the next edit: the same one again, a related one, or any.
func (g *Generator) refocus() *stack {
	related := slices.DeleteFunc(slices.Clone(g.stacks), func(s *stack) bool {
		dependsOnFocus := slices.ContainsFunc(s.spec.Dependencies, func(dependency Need) bool { return dependency.Stack == g.focus.id })
		return s == g.focus || !s.spec.lists(g.object) && !dependsOnFocus
	})
	switch {
	case len(related) > 0 && g.percent(35):
		g.focus = pick(g, related...)
	case g.percent(35):
		g.focus = pick(g, g.stacks...)
	}
	return g.focus
}

// member picks one of a stack's members, and prefers the one in focus.
func (g *Generator) member(s *stack) *Member {
	i := s.spec.index(g.object)
	if i < 0 || g.percent(35) {
		i = g.random.IntN(len(s.spec.Members))
	}
	g.object = s.spec.Members[i].Name
	return &s.spec.Members[i]
}

// operation picks an edit that leaves the spec as it is, and reports whether that edit is possible.
func (g *Generator) operation(s *stack) (Edit, bool) {
	cluster := pick(g, Clusters()...)
	if g.percent(18) {
		return g.chartOperation(s, cluster)
	}
	switch roll := g.random.IntN(100); {
	case roll < 3:
		return Edit{Action: DeleteBinding, Stack: s.id, Cluster: cluster}, true
	case roll < 7:
		return g.outage(Edit{Action: Drain, Cluster: cluster}, Uncordon)
	case roll < 58:
		return Edit{Action: Approve, Stack: s.id}, s.spec.Gated
	case roll < 63:
		return Edit{Action: Undo, Stack: s.id}, true
	case roll < 68:
		s.deleted, s.everDeleted, s.spec = true, true, Spec{}
		return Edit{Action: Delete, Stack: s.id}, true
	case roll < 71:
		return g.outage(Edit{Action: Suspend, Stack: s.id}, Resume)
	case roll < 73:
		return g.outage(Edit{Action: Suspend, Cluster: cluster}, Resume)
	case roll < 74:
		return g.outage(Edit{Action: Unjoin, Cluster: cluster}, Rejoin)
	case roll < 84:
		if member := g.member(s); member.Source != Inline {
			return g.outage(Edit{Action: RemoveSource, Object: member.source()}, RestoreSource)
		}
		return Edit{}, false
	case roll < 92:
		member := g.member(s)
		// That gives a producer a new value with no new revision.
		if i := slices.IndexFunc(s.spec.Members, func(member Member) bool { return member.ExportsTo != "" }); i >= 0 && g.percent(60) {
			member = &s.spec.Members[i]
		}
		possible := member.Kind == ConfigMap && !member.Finalizer && member.Object != s.unowned
		return Edit{Action: Destroy, Cluster: cluster, Object: member.Object}, possible
	}
	return Edit{Action: Release}, true
}

// outage returns start, and schedules the action that ends it. A cluster, stack or source has one outage at a time.
func (g *Generator) outage(start Edit, action Action) (Edit, bool) {
	end := start
	end.Action = action
	if slices.ContainsFunc(g.outages, func(o outage) bool {
		return o.end.Stack == end.Stack && o.end.Cluster == end.Cluster && o.end.Object == end.Object
	}) {
		return Edit{}, false
	}
	g.outages = append(g.outages, outage{end: end, due: g.count + 2 + g.random.IntN(maxOutage-1)})
	return start, true
}

// Endings returns the final edits, in three groups. After each group the driver gives every approval and removes
// every finalizer. The clusters must then converge, and deleted stacks must go. The driver retries a Set that
// cannot be made yet.
//
// After the first group all stacks become Ready. The second deletes the platform's stacks, whose removal no
// tenant may hold. The third deletes the tenant's.
func (g *Generator) Endings() [][]Edit {
	settle := g.queue
	for _, o := range g.outages {
		settle = append(settle, o.end)
	}
	// A stack that is being deleted cannot be created again while another depends on it.
	gone := sets.New[Stack]()
	var platform, tenant []Edit
	for _, s := range g.stacks {
		if s.everDeleted {
			gone.Insert(s.id)
		}
		if Confined(s.id.Namespace) {
			tenant = append(tenant, Edit{Action: Delete, Stack: s.id})
		} else {
			platform = append(platform, Edit{Action: Delete, Stack: s.id})
		}
		if s.deleted {
			continue
		}
		s.spec.Dependencies = slices.DeleteFunc(s.spec.Dependencies, func(dependency Need) bool { return gone.Has(dependency.Stack) })
		g.fix(s)
		g.dropStaleInputs(s)
		// Only new content ends a rollback.
		g.addMember(s, Member{Object: g.newObject("last", ConfigMap, s.id.Namespace)})
		// An object that another stack still owns would fail a stage.
		if s.contested {
			s.spec.Gated, s.spec.AutoRollback = false, false
		}
		settle = append(settle, s.set())
	}
	g.random.Shuffle(len(platform), func(i, j int) { platform[i], platform[j] = platform[j], platform[i] })
	return [][]Edit{settle, platform, tenant}
}

// fix removes from a spec whatever keeps it from becoming ready, and completes the handovers of its objects.
func (g *Generator) fix(s *stack) {
	s.spec.Invalid, s.spec.Clusters = false, Clusters()
	for _, member := range slices.Clone(s.spec.Members) {
		switch nextOwner := g.nextOwners[member.Name]; {
		case nextOwner == nil || nextOwner == s:
		case nextOwner.spec.lists(member.Name):
			g.dropMember(s, member.Name)
		default:
			// Otherwise a third stack that lists the object would keep it too.
			g.nextOwners[member.Name] = s
		}
	}
	for i := range s.spec.Members {
		member := &s.spec.Members[i]
		if member.Broken || member.Chart.FailsIn != "" {
			g.bumpVersion(member)
		}
		switch {
		case member.Immutable:
			member.Recreate, member.OnRemoval = true, v1alpha1.RemovalDelete
		case member.Object == s.unowned && member.Ownership == "":
			member.Ownership = v1alpha1.OwnershipShared
		case g.nextOwners[member.Name] != nil:
			// The other stack may have kept it.
			member.Ownership = v1alpha1.OwnershipAdopt
		}
	}
	s.spec.Dependencies = slices.DeleteFunc(s.spec.Dependencies, func(dependency Need) bool {
		target := g.stacks[slices.IndexFunc(g.stacks, func(other *stack) bool { return other.id == dependency.Stack })]
		return target.deleted || dependency.Member != "" && !target.spec.lists(dependency.Member)
	})
}
