package decide

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/health"
	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/test/testkit"
)

var modelNames = []string{"a", "b", "c", "d", "e", "f", "g"}

// modelRevision is a revision as the model knows it. The checks read this, and never the plan's graph.
type modelRevision struct {
	values    map[string]int
	dependsOn map[string][]string
	// gated members wait for an object outside the stack.
	gated    map[string]bool
	revision *plan.Revision
}

// needs returns all that a member depends on, however indirectly.
func (d modelRevision) needs(name string) (all []string) {
	for _, direct := range d.dependsOn[name] {
		all = append(append(all, direct), d.needs(direct)...)
	}
	return all
}

type modelObject struct {
	value                                   int
	hash                                    string
	foreign, ready, terminating, unlabelled bool
}

// model is a cluster, and a controller that may die at any point.
type model struct {
	objects  map[string]*modelObject
	gateOpen bool
	// unobservable objects cannot be observed.
	unobservable map[string]bool

	// current is nil during teardown. earlier is the rest of the inventory, newest first.
	current *modelRevision
	earlier []modelRevision
	plan    *plan.Plan
	// readDirectly is the controller's memory of live reads.
	readDirectly map[string]bool
}

func drawRevision(t *rapid.T, order []string) modelRevision {
	d := modelRevision{values: map[string]int{}, dependsOn: map[string][]string{}, gated: map[string]bool{}}
	stack := &v1alpha1.FederatedStack{}
	stack.Namespace, stack.Name = "shop", "app"
	var before []string
	for _, name := range order {
		if rapid.IntRange(0, 3).Draw(t, "absent") == 3 {
			continue
		}
		d.values[name] = rapid.IntRange(1, 2).Draw(t, "value")
		d.dependsOn[name] = slices.DeleteFunc(slices.Clone(before), func(string) bool { return !rapid.Bool().Draw(t, "edge") })
		member := v1alpha1.Member{Name: name, DependsOn: d.dependsOn[name], Template: &runtime.RawExtension{
			Raw: fmt.Appendf(nil, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":%q},"data":{"value":"%d"}}`, name, d.values[name]),
		}}
		if d.gated[name] = rapid.IntRange(0, 4).Draw(t, "gated") == 4; d.gated[name] {
			member.Dependencies = &v1alpha1.Dependencies{InTargetCluster: []v1alpha1.ClusterDependency{{ObjectReference: v1alpha1.ObjectReference{Kind: "Secret", Name: "gate"}}}}
		}
		// Members are listed with dependents first, so that list order cannot pass for graph order.
		stack.Spec.Members = slices.Insert(stack.Spec.Members, 0, member)
		before = append(before, name)
	}
	var err error
	if d.revision, err = plan.Compile(stack, nil); err != nil {
		t.Fatal(err)
	}
	return d
}

func (m *model) assign(next *modelRevision) {
	if m.current != nil {
		m.earlier = slices.Insert(m.earlier, 0, *m.current)
	}
	m.current = next
	request := plan.RenderInput{Stack: types.NamespacedName{Namespace: "shop", Name: "app"}, Catalog: testkit.Catalog()}
	if next != nil {
		request.Current = &plan.AssignedRevision{Content: next.revision}
	}
	for _, d := range m.earlier {
		request.Previous = append(request.Previous, plan.AssignedRevision{Content: d.revision})
	}
	m.plan, m.readDirectly = plan.Render(request), map[string]bool{}
}

func (m *model) snapshot() Snapshot {
	snapshot := Snapshot{Objects: map[plan.ID]Observed{}, Dependencies: map[plan.Dependency]DependencyStatus{}}
	for _, member := range m.plan.Members {
		for _, need := range member.Dependencies {
			snapshot.Dependencies[need] = DependencyStatus{Met: m.gateOpen, Message: "not found"}
		}
	}
	for _, node := range slices.Concat(m.plan.Desired, m.plan.Prune) {
		name := node.ID.Name
		switch object := m.objects[name]; {
		case m.unobservable[name]:
			snapshot.Objects[node.ID] = Observed{Message: "the list failed"}
		case (object == nil || object.unlabelled) && !m.readDirectly[name]:
			snapshot.Objects[node.ID] = Observed{Presence: Unlisted}
		case object == nil:
			snapshot.Objects[node.ID] = Observed{Presence: Absent}
		default:
			snapshot.Objects[node.ID] = object.observed()
		}
	}
	return snapshot
}

func (o *modelObject) observed() Observed {
	observed := Observed{Presence: Present, Live: &unstructured.Unstructured{Object: map[string]any{}}}
	if !o.foreign {
		observed.Ownership = ownership.Status{State: ownership.Owned, Claim: ownership.Claim{Hash: o.hash, Created: true}}
	}
	if o.ready {
		observed.Health.State = health.Ready
	}
	if o.unlabelled {
		observed.Drifts = []ownership.Drift{{Path: ".metadata.labels"}}
	}
	if o.terminating {
		observed.Live.Object["metadata"] = map[string]any{"deletionTimestamp": "2026-01-01T00:00:00Z"}
	}
	return observed
}

func (m *model) ours(name string) bool { return m.objects[name] != nil && !m.objects[name].foreign }

func (m *model) up(name string) bool {
	object := m.objects[name]
	return m.ours(name) && object.value == m.current.values[name] && object.ready && !object.terminating && (m.gateOpen || !m.current.gated[name])
}

// check holds every action against the promises. With acyclic, no two revisions disagree on the
// order, so the edges of all must be honoured; otherwise only the newest one's.
func (m *model) check(t *rapid.T, action Action, acyclic bool) {
	name := action.Node.ID.Name
	if m.unobservable[name] {
		t.Fatalf("%s %s, which cannot be observed", action.Verb, name)
	}
	switch action.Verb {
	case Read:
	case Repair:
		if !m.ours(name) || m.objects[name].value != m.current.values[name] {
			t.Fatalf("repair brings new content to %s", name)
		}
	case Create, Update:
		if action.Verb == Update && !m.ours(name) || m.current.gated[name] && !m.gateOpen {
			t.Fatalf("%s %s, which is foreign or gated", action.Verb, name)
		}
		for _, need := range m.current.needs(name) {
			if !m.up(need) || m.unobservable[need] {
				t.Fatalf("%s %s before its dependency %s", action.Verb, name, need)
			}
		}
	case Delete:
		m.checkDelete(t, name, acyclic)
	default:
		t.Fatalf("unexpected %s of %s", action.Verb, name)
	}
}

func (m *model) checkDelete(t *rapid.T, name string, acyclic bool) {
	if !m.ours(name) {
		t.Fatalf("delete %s, which is not ours", name)
	}
	wanted, designs := map[string]int{}, m.earlier
	if m.current != nil {
		wanted = m.current.values
	}
	for member := range wanted {
		if member == name || !m.up(member) {
			t.Fatalf("delete %s while the new revision's %s is not ready", name, member)
		}
	}
	if !acyclic && m.current != nil {
		return
	} else if !acyclic {
		designs = designs[:1]
	}
	for _, d := range designs {
		for dependent := range d.values {
			if wanted[dependent] == 0 && slices.Contains(d.needs(dependent), name) && (m.ours(dependent) || m.unobservable[dependent]) {
				t.Fatalf("delete %s before its dependent %s", name, dependent)
			}
		}
	}
}

func (m *model) perform(action Action) {
	name := action.Node.ID.Name
	m.readDirectly[name] = true
	switch object := m.objects[name]; {
	case action.Verb == Delete:
		object.terminating = true
	case action.Verb == Repair:
		object.unlabelled = false
	case action.Verb == Update, action.Verb == Create && object == nil:
		m.objects[name] = &modelObject{value: m.current.values[name], hash: action.Node.Hash}
	}
}

// step decides, checks all that was decided, and performs the actions that pick lets through.
func (m *model) step(t *rapid.T, acyclic bool, pick func() bool) ([]Action, Report) {
	actions, report := Decide(m.plan, m.snapshot())
	for _, action := range actions {
		m.check(t, action, acyclic)
	}
	if report.Pruned {
		for name := range m.objects {
			if m.ours(name) && (m.current == nil || m.current.values[name] == 0) {
				t.Fatalf("reported as pruned with %s left", name)
			}
		}
	}
	for _, action := range actions {
		if pick() {
			m.perform(action)
		}
	}
	return actions, report
}

// converge stops all trouble, and runs until nothing is left to do.
func (m *model) converge(t *rapid.T, acyclic bool) Report {
	m.gateOpen, m.unobservable = true, map[string]bool{}
	for range 10 * len(modelNames) {
		maps.DeleteFunc(m.objects, func(_ string, object *modelObject) bool { return object.terminating || object.foreign })
		for _, object := range m.objects {
			object.ready = true
		}
		if actions, report := m.step(t, acyclic, func() bool { return true }); len(actions) == 0 {
			return report
		}
	}
	t.Fatal("does not converge")
	return Report{}
}

func TestDecideKeepsOrderAndConverges(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		m := &model{objects: map[string]*modelObject{}, unobservable: map[string]bool{}}
		acyclic := rapid.Bool().Draw(t, "acyclic")
		edit := func(t *rapid.T) {
			order := modelNames
			if !acyclic {
				order = rapid.Permutation(modelNames).Draw(t, "order")
			}
			m.assign(new(drawRevision(t, order)))
		}
		some := func(change func(name string, object *modelObject)) func(*rapid.T) {
			return func(t *rapid.T) {
				name := rapid.SampledFrom(modelNames).Draw(t, "object")
				change(name, m.objects[name])
			}
		}
		present := func(change func(*modelObject)) func(*rapid.T) {
			return some(func(_ string, object *modelObject) {
				if object != nil {
					change(object)
				}
			})
		}
		edit(t)
		t.Repeat(map[string]func(*rapid.T){
			// The controller runs after every event, and may die before any of its actions.
			"":             func(t *rapid.T) { m.step(t, acyclic, func() bool { return rapid.IntRange(0, 3).Draw(t, "dies") < 3 }) },
			"edit":         edit,
			"leave":        func(*rapid.T) { m.assign(nil) },
			"restart":      func(*rapid.T) { m.readDirectly = map[string]bool{} },
			"settle":       func(t *rapid.T) { m.converge(t, acyclic) },
			"gate":         func(*rapid.T) { m.gateOpen = !m.gateOpen },
			"unobservable": some(func(name string, _ *modelObject) { m.unobservable[name] = !m.unobservable[name] }),
			"vanish":       some(func(name string, _ *modelObject) { delete(m.objects, name) }),
			"intrude": some(func(name string, _ *modelObject) {
				m.objects[name] = &modelObject{foreign: true, unlabelled: true, ready: true}
			}),
			"health":   present(func(object *modelObject) { object.ready = !object.ready }),
			"unlabel":  present(func(object *modelObject) { object.unlabelled = true }),
			"all well": func(*rapid.T) { m.gateOpen, m.unobservable = true, map[string]bool{} },
		})

		edit(t)
		if report := m.converge(t, acyclic); report.State != v1alpha1.StateReady || !report.Pruned || len(m.objects) != len(m.current.values) {
			t.Fatalf("settled as %s (%s) with %d objects for %d members", report.State, report.Message, len(m.objects), len(m.current.values))
		}
		m.readDirectly = map[string]bool{}
		if actions, _ := Decide(m.plan, m.snapshot()); slices.ContainsFunc(actions, func(action Action) bool { return action.Verb != Read }) {
			t.Fatalf("writes after a restart: %v", actions)
		}
		m.assign(nil)
		if report := m.converge(t, acyclic); !report.Pruned || len(m.objects) > 0 {
			t.Fatalf("teardown left %d objects: %s", len(m.objects), report.Message)
		}
	})
}

func TestAFrontierKeepsOrderAndDecidesAsTheWholePlanWould(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		m := &model{objects: map[string]*modelObject{}, gateOpen: rapid.Bool().Draw(t, "gate")}
		m.assign(new(drawRevision(t, modelNames)))
		ahead, width := &applyFrontier{decision: decide(m.plan, m.snapshot())}, rapid.IntRange(1, 4).Draw(t, "width")
		for range 30 {
			nodes := ahead.Next(width)
			actions := ahead.Decide(nodes, m.snapshot().Objects)
			whole, _ := Decide(m.plan, m.snapshot())
			whole = slices.DeleteFunc(whole, func(action Action) bool { return !slices.Contains(nodes, action.Node) })
			if !slices.EqualFunc(actions, whole, func(a, b Action) bool { return a.Verb == b.Verb && a.Node == b.Node }) {
				t.Fatalf("the frontier decides %v, and the whole plan %v", actions, whole)
			}
			for _, action := range actions {
				m.check(t, action, true)
				m.perform(action)
			}
			if object := m.objects[rapid.SampledFrom(modelNames).Draw(t, "ready")]; object != nil {
				object.ready = true
			}
		}
	})
}

func TestAFrontierRemovesInReverseOrderAsTheWholePlanWould(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		m := &model{objects: map[string]*modelObject{}}
		m.assign(new(drawRevision(t, modelNames)))
		m.converge(t, true)
		for _, name := range modelNames {
			m.unobservable[name] = rapid.IntRange(0, 9).Draw(t, "unobservable") == 0
			if rapid.IntRange(0, 4).Draw(t, "vanished") == 0 {
				delete(m.objects, name)
			}
		}
		m.assign(nil)
		_, _, ahead := WithFrontier(m.plan, m.snapshot())
		width := rapid.IntRange(1, 4).Draw(t, "width")
		for range 4 * len(modelNames) {
			nodes := ahead.Next(width)
			actions := ahead.Decide(nodes, m.snapshot().Objects)
			whole, _ := Decide(m.plan, m.snapshot())
			whole = slices.DeleteFunc(whole, func(action Action) bool { return !slices.Contains(nodes, action.Node) })
			if !slices.EqualFunc(actions, whole, func(a, b Action) bool { return a.Verb == b.Verb && a.Node == b.Node }) {
				t.Fatalf("the frontier decides %v, and the whole plan %v", actions, whole)
			}
			maps.DeleteFunc(m.objects, func(_ string, object *modelObject) bool { return object.terminating })
			for _, action := range actions {
				m.check(t, action, true)
				m.perform(action)
			}
		}
		if isBlocked := slices.Contains(slices.Collect(maps.Values(m.unobservable)), true); !isBlocked && len(m.objects) > 0 {
			t.Fatalf("%d objects are left", len(m.objects))
		}
	})
}
