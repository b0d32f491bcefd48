package stack

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/assign"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/dependency"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/core/status"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/hub/revisionstore"
	"fedstack.io/fedstack/internal/hub/source"
	"fedstack.io/fedstack/internal/hub/tenancy"
	"fedstack.io/fedstack/internal/util/timing"
	"fedstack.io/fedstack/scheduler"
	"fedstack.io/fedstack/test/model"
)

// simulatedStack is a stack with all that the hub stores for it.
type simulatedStack struct {
	*v1alpha1.FederatedStack
	bindings map[string]*v1alpha1.StackBinding
	history  revisionstore.History
	contents map[string]*plan.Revision
	renders  map[string]*plan.RenderedChart
	cache    stackCache
	// edit is the index of the edit that gave the stack its spec.
	edit int
}

func newSimulatedStack(key model.Stack, uid types.UID) *simulatedStack {
	return &simulatedStack{
		FederatedStack: &v1alpha1.FederatedStack{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, UID: uid}},
		bindings:       map[string]*v1alpha1.StackBinding{}, contents: map[string]*plan.Revision{}, renders: map[string]*plan.RenderedChart{},
	}
}

func (s *simulatedStack) open(hash string) (*plan.Revision, error) {
	if content := s.contents[hash]; content != nil {
		return content, nil
	}
	return nil, errors.New("not found")
}

// History implements source.Revisions.
func (s *simulatedStack) History(context.Context, types.NamespacedName) (revisionstore.History, error) {
	return s.history, nil
}

// Open implements source.Revisions.
func (s *simulatedStack) Open(_ context.Context, _ types.NamespacedName, hash string) (*plan.Revision, error) {
	return s.open(hash)
}

func (s *simulatedStack) target() dependency.Target {
	return dependency.Target{FederatedStack: s.FederatedStack, Bindings: s.bindings, Open: s.open}
}

func (s *simulatedStack) record(content *plan.Revision) {
	s.history, s.contents[content.Hash] = s.history.WithLatest(content, s.UID), content
}

func (w *world) spec(key types.NamespacedName) *v1alpha1.FederatedStack {
	if stack := w.stacks[key]; stack != nil {
		return stack.FederatedStack
	}
	return nil
}

// compile brings a stack's cache up to date, and returns the revision to go on with, or nil.
func (w *world) compile(stack *simulatedStack) (latest, withKeep *plan.Revision) {
	hub := source.FileHub{Namespace: stack.Namespace}
	for id, object := range w.sources {
		if !w.absent[id] {
			hub.Objects = append(hub.Objects, object)
		}
	}
	found, compiled := source.Find(stack.FederatedStack, hub), &stack.cache.compiled
	if key := (compileKey{generation: stack.Generation, sources: fmt.Sprint(found.Err, w.charts.registryDown)}); key != compiled.key {
		environment := source.Environment{Tenant: tenancy.Tenant{ClusterAccess: !model.Confined(stack.Namespace)}, AllowedSources: simulatedRegistry, Revisions: stack}
		found, err := (&source.Loader{Renderer: &w.charts, Fetcher: &w.charts}).Load(w.t.Context(), stack.FederatedStack, hub, environment)
		w.must(err)
		*compiled = newCompileResult(key, found)
	}
	deleted := !stack.DeletionTimestamp.IsZero()
	if compiled.err == nil && (!deleted || !source.UsedBy(stack.FederatedStack)) {
		stack.record(compiled.revision)
		return compiled.revision, nil
	}
	if len(stack.history.Revisions) == 0 {
		return nil, nil
	}
	lastGood := stack.contents[stack.history.Revisions[0].Hash]
	if deleted {
		latest, err := lastGood.WithRemovalOf(&stack.Spec)
		w.must(err)
		stack.record(latest)
		return latest, nil
	}
	withKeep, err := lastGood.WithKeepOf(&stack.Spec)
	w.must(err)
	if withKeep == lastGood {
		return lastGood, nil
	}
	return lastGood, withKeep
}

// reconcile is the controller's reconcile of one stack, with maps in place of the hub.
func (w *world) reconcile(key model.Stack) {
	stack := w.stacks[key]
	s := newScope(stack.FederatedStack, &stack.cache)
	if s.isDeleting() && len(stack.bindings) == 0 {
		delete(w.stacks, key)
		return
	}
	s.bindings, s.clusters = stack.bindings, w.joined
	stack.sweepRenders()
	s.latest, s.latestWithKeep = w.compile(stack)
	if s.latest != nil {
		s.history = stack.history
		if w.dies() || !w.schedule(s, stack) {
			return
		}
	}
	stack.Status = s.aggregateStatus(s.statusRows(), w.now, nil)
	if edit := &w.history.Edits[stack.edit]; !s.isDeleting() && s.compiles() && edit.Seen.IsZero() {
		edit.Seen = w.now
	}
}

func (w *world) schedule(s *scope, stack *simulatedStack) (finished bool) {
	input, inventories := s.assignInput(timing.Default(), stack.open), s.inventories(stack.open)
	input.Now = w.now
	var specs assign.Specs
	if s.isDeleting() {
		specs = assign.Teardown(input, inventories)
	} else {
		input.Permitted, input.WhyBlocked = scheduler.Everywhere(), w.rolloutGate(s).WhyBlocked
		w.must(s.decide(input))
		hubclient.SetAnnotation(stack, v1alpha1.RolloutAnnotation, bindings.EncodeRollout(s.assigned.State))
		s.unbound = status.FindUnbound(s.stack, s.bindings, s.assigned, "")
		specs = s.assigned.Specs(input, inventories)
	}
	for hash, derived := range inventories.Unstored {
		stack.history.Derived = append(stack.history.Derived, revisionstore.Record{Hash: hash, Number: derived.Number, StackUID: stack.UID, Derived: true})
		stack.contents[hash] = derived.Content
	}
	w.must(specs.AddRemovalHolds(input, model.Confined(stack.Namespace), w.peersOf(s.key)))
	for _, cluster := range slices.Sorted(maps.Keys(specs.ByCluster)) {
		if w.dies() {
			return false
		}
		w.writeBinding(s, cluster, specs.ByCluster[cluster])
	}
	if !s.isDeleting() {
		expired := s.expiredRevisions(inventories)
		isExpired := func(record revisionstore.Record) bool { return expired.Has(record.Hash) }
		stack.history.Revisions, stack.history.Derived = slices.DeleteFunc(stack.history.Revisions, isExpired), slices.DeleteFunc(stack.history.Derived, isExpired)
		s.history.Revisions = stack.history.Revisions
		maps.DeleteFunc(stack.contents, func(hash string, _ *plan.Revision) bool { return expired.Has(hash) })
	}
	return !w.dies()
}

func (w *world) rolloutGate(s *scope) *dependency.RolloutGate {
	return &dependency.RolloutGate{
		Stack:    s.stack,
		Latest:   s.latest,
		Bindings: s.bindings,
		Clusters: s.clusters,
		GetStack: w.spec,
		Target: func(stack *v1alpha1.FederatedStack) dependency.Target {
			return w.stacks[model.Stack{Namespace: stack.Namespace, Name: stack.Name}].target()
		},
	}
}

func (w *world) peersOf(self model.Stack) assign.Peers {
	return assign.Peers{
		Dependents: func() ([]types.NamespacedName, error) {
			return slices.DeleteFunc(w.names(), func(other model.Stack) bool { return other == self }), nil
		},
		Read: func(key types.NamespacedName) (peer assign.Peer, _ error) {
			if other := w.stacks[key]; other != nil {
				peer = assign.Peer{Stack: other.FederatedStack, Confined: model.Confined(key.Namespace), Bindings: other.bindings, Open: other.open}
			}
			return peer, nil
		},
	}
}

func (w *world) writeBinding(s *scope, cluster string, spec *v1alpha1.StackBindingSpec) {
	binding := s.bindings[cluster].DeepCopy()
	switch {
	case spec == nil:
		delete(s.bindings, cluster)
		return
	case binding == nil:
		binding = &v1alpha1.StackBinding{ObjectMeta: metav1.ObjectMeta{Namespace: s.key.Namespace, UID: w.newUID()}}
	default:
		spec.UnchangedSince = bindings.UnchangedSince(binding, spec)
		if equality.Semantic.DeepEqual(binding.Spec, *spec) {
			return
		}
	}
	binding.Spec = *spec
	binding.Generation++
	bindings.SetSchedulingMetadata(binding, s.stack, s.reflectsLatestSpec(spec))
	s.bindings[cluster] = binding
}

// replaceBinding leaves a deleted binding as the controller creates it again: with its spec and metadata, and no status.
func (w *world) replaceBinding(stack *simulatedStack, cluster string) bool {
	if stack.bindings[cluster] == nil {
		return false
	}
	binding := stack.bindings[cluster].DeepCopy()
	binding.UID, binding.Generation, binding.Spec.UnchangedSince, binding.Status = w.newUID(), 1, 0, v1alpha1.StackBindingStatus{}
	stack.bindings[cluster] = binding
	return true
}
