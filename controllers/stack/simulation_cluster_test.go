package stack

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/apply"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/dependency"
	"fedstack.io/fedstack/internal/core/health"
	"fedstack.io/fedstack/internal/core/inputs"
	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/core/renders"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/scheduler"
	"fedstack.io/fedstack/test/model"
	"fedstack.io/fedstack/test/testkit"
)

var simulatedCatalog = testkit.Catalog("admissionregistration.k8s.io/v1 *ValidatingAdmissionPolicy *ValidatingAdmissionPolicyBinding")

// simulatedCluster stores objects whole. It has no managed fields, and so no drift, and its pods start at once.
type simulatedCluster struct {
	*world
	name       string
	objects    map[plan.ID]*unstructured.Unstructured
	plans      map[types.UID]renderedPlan
	syncStates map[types.UID]*simulatedSyncState
	// originals has the version that each object had when a stack began to share it.
	originals map[plan.ID]int
}

type renderedPlan struct {
	generation int64
	previous   int
	record     string
	renders    renders.Opened
	values     inputs.Record
	*plan.Plan
}

// simulatedSyncState is what the controller forgets when it dies.
type simulatedSyncState struct {
	// applied has the hash that each object last had, and refused the content that it cannot be changed into.
	applied, refused map[plan.ID]string
	// jobs is by the key of their tasks.
	jobs map[string]simulatedJob
}

func newSimulatedCluster(w *world, name string) *simulatedCluster {
	return &simulatedCluster{
		world: w, name: name, objects: map[plan.ID]*unstructured.Unstructured{}, plans: map[types.UID]renderedPlan{},
		syncStates: map[types.UID]*simulatedSyncState{}, originals: map[plan.ID]int{},
	}
}

func (c *simulatedCluster) planOf(s *simulatedStack) renderedPlan {
	binding := s.bindings[c.name]
	known, record := c.plans[binding.UID], binding.Annotations[renders.Annotation]+binding.Annotations[inputs.Annotation]
	if known.generation == binding.Generation && known.previous == len(bindings.Previous(binding)) && known.record == record {
		return known
	}
	current, previous, lost, err := bindings.OpenRevisions(binding, s.open)
	if c.must(err); len(lost) > 0 {
		c.t.Fatalf("revision %d of %s was deleted while in use", lost[0].Number, s.Name)
	}
	opened, err := renders.Open(binding, current, s.openRender)
	c.must(err)
	if len(opened.Lost) > 0 {
		c.t.Fatalf("a render of %s was deleted while in use", s.Name)
	}
	values, err := inputs.Open(binding, nil)
	c.must(err)
	c.plans[binding.UID] = renderedPlan{generation: binding.Generation, previous: len(previous), record: record, renders: opened, values: values, Plan: plan.Render(plan.RenderInput{
		Stack: bindings.StackOf(binding), Cluster: c.name, Catalog: simulatedCatalog, Access: plan.Access{Confined: model.Confined(s.Namespace)}, Current: current, Previous: previous,
		Renders: opened.ChartRenders, Values: values.Sets,
	})}
	return c.plans[binding.UID]
}

// sync does what the syncer does for one binding.
func (c *simulatedCluster) sync(key model.Stack) {
	s := c.stacks[key]
	if s == nil || s.bindings[c.name] == nil {
		return
	}
	binding := s.bindings[c.name]
	here, joined := c.joined[c.name]
	status := v1alpha1.StackBindingStatus{State: v1alpha1.StateUnreachable, Message: bindings.NotJoined}
	switch {
	case !joined:
		status = bindings.KeepInventoryStatus(binding, status)
	case s.Status.ObservedGeneration != s.Generation && !bindings.ScheduledFor(binding, s.FederatedStack):
		return
	default:
		resolutions, recorded := c.recordInputs(s)
		if !recorded {
			return
		}
		own := c.planOf(s)
		report, settled := c.apply(s, binding, here, resolutions)
		if !settled {
			return
		}
		status = c.withValues(binding, own, report, resolutions)
	}
	if !c.dies() {
		status.Installing = bindings.StillInstalling(binding, status.State)
		bindings.SetTimestamps(&status, binding, c.now)
		binding.Status = status
	}
}

func (c *simulatedCluster) apply(s *simulatedStack, binding *v1alpha1.StackBinding, here scheduler.Cluster, resolutions inputs.Resolutions) (report decide.Report, settled bool) {
	if c.syncStates[binding.UID] == nil {
		c.syncStates[binding.UID] = &simulatedSyncState{applied: map[plan.ID]string{}, refused: map[plan.ID]string{}}
	}
	state, rendered := c.syncStates[binding.UID], c.planOf(s)
	failures, recorded := c.recordRenders(s, rendered, state)
	if recorded {
		return report, false
	}
	own := rendered.Plan
	input := c.inputFor(own, binding, here)
	for range 30 {
		runs, err := decide.JobRunsOf(binding)
		c.must(err)
		hooks, err := decide.HookStateOf(binding)
		c.must(err)
		snapshot := decide.Snapshot{
			Objects: c.observe(own, state, bindings.LastApplied(binding)), Dependencies: c.evaluateDependencies(s, binding, input, resolutions), Holds: input.Holds(own, simulatedCatalog, c.versionIn),
			NextOwners: input.NextOwners, Reserved: input.Reserved, JobRuns: runs, Hooks: hooks, Suspended: binding.Spec.Suspend || s.Spec.Suspend || here.Suspended,
			Retries: binding.Spec.Retries, RenderFailures: failures,
		}
		snapshot.Outputs = decide.EvaluateOutputs(own, snapshot.Objects, c.evaluateOutput)
		actions, report := decide.Decide(own, snapshot)
		for _, id := range report.Reinstall {
			state.applied[id] = ""
		}
		for _, action := range actions {
			if binding.Finalizers = []string{v1alpha1.TeardownFinalizer}; c.dies() {
				return report, false
			}
			c.perform(action, ownership.Claimant{Owner: own.Owner}, state)
		}
		if !report.NeedsRecording() && len(actions) == 0 {
			return report, c.advanceInputs(s, rendered, report) && c.advanceRenders(s, rendered, state, report)
		}
		if report.NeedsRecording() && c.dies() {
			return report, false
		}
		report.Record(binding, own, runs, hooks.HookRecord)
	}
	return report, false
}

func (c *simulatedCluster) inputFor(own *plan.Plan, binding *v1alpha1.StackBinding, here scheduler.Cluster) apply.Input {
	input, clusterPlans := apply.Input{Plan: own, Catalog: simulatedCatalog}, plan.NewClusterPlans()
	clusterPlans.IsDeleted = func(key types.NamespacedName) bool { return !c.stacks[key].DeletionTimestamp.IsZero() }
	input.RemoteHolds, input.PlacedElsewhere = binding.Spec.Holds, binding.Spec.PlacedElsewhere
	for _, key := range c.names() {
		other := c.stacks[key]
		if other.bindings[c.name] != nil {
			clusterPlans.Set(c.planOf(other).Plan)
		}
		if len(own.Prune) > 0 && key != own.Owner.Key() && dependency.RolloutInProgress(other.FederatedStack) && plan.MayAffect(key.Namespace, model.Confined(key.Namespace), own.Owner.Namespace) {
			dependency.PendingOwner{Stack: other.FederatedStack, Binding: other.bindings[c.name], Upcoming: func() *plan.UpcomingObjects {
				return plan.UpcomingObjectsOf(other.FederatedStack, other.contents[dependency.LatestRevision(other.FederatedStack)], bindings.WhyUnscheduled(other.FederatedStack) != "")
			}}.Reserve(own, here, &input.Constraints)
		}
	}
	input.Cycles = clusterPlans.Cycles(own).Paths
	input.AddDependents(clusterPlans, own)
	return input
}

func (c *simulatedCluster) evaluateDependencies(s *simulatedStack, binding *v1alpha1.StackBinding, input apply.Input, resolutions inputs.Resolutions) map[plan.Dependency]decide.DependencyStatus {
	var needs []plan.Dependency
	for _, member := range input.Plan.Members {
		for on := range member.ExternalDependencies {
			needs = append(needs, *on)
		}
	}
	for _, divided := range input.Plan.DividedWorkloads {
		needs = append(needs, divided.Dependencies...)
	}
	statuses := map[plan.Dependency]decide.DependencyStatus{}
	for _, on := range needs {
		key, _ := on.Stack()
		status, err := decide.DependencyStatus{Message: "not found"}, error(nil)
		if path, cyclic := input.Cycles[on]; cyclic {
			status = decide.DependencyStatus{Message: path, Permanent: true}
		} else if on.Input != nil {
			status = resolutions[on.Input.Key].DependencyStatus
		} else if target := c.stacks[key]; target != nil {
			status, err = dependency.DependentOf(c.name, binding, s.FederatedStack).Evaluate(on, c.inScope(target, on.AllClusters), c.Clusters(key.Namespace))
		}
		c.must(err)
		statuses[on] = status
	}
	return statuses
}

func (c *simulatedCluster) inScope(s *simulatedStack, allClusters bool) dependency.Target {
	target := s.target()
	target.Bindings = maps.Clone(target.Bindings)
	maps.DeleteFunc(target.Bindings, func(name string, _ *v1alpha1.StackBinding) bool { return !allClusters && name != c.name })
	return target
}

func (c *simulatedCluster) versionIn(of *plan.Plan, id plan.ID) (string, plan.Tristate) {
	if live := c.objects[id]; live != nil {
		if owned := ownership.StatusOf(live, ownership.Claimant{Owner: of.Owner}); owned.State == ownership.Owned {
			return owned.Claim.Hash, plan.Yes
		}
	}
	return "", plan.No
}

func (c *simulatedCluster) observe(own *plan.Plan, state *simulatedSyncState, lastApplied map[string]string) map[plan.ID]decide.Observed {
	objects := map[plan.ID]decide.Observed{}
	maps.DeleteFunc(state.applied, func(id plan.ID, _ string) bool { return own.Node(id) == nil })
	for _, node := range slices.Concat(own.Desired, own.Prune) {
		observed := decide.Observed{Presence: decide.Absent}
		if live := c.objects[node.ID]; live != nil {
			observed = decide.Observed{Presence: decide.Present, Live: live, Ownership: ownership.StatusOf(live, ownership.Claimant{Owner: own.Owner})}
			state.applied[node.ID], _ = c.versionIn(own, node.ID)
			if observed.Applied = node.Version(state.applied[node.ID]); node.IsCurrent(observed.Applied) {
				observed.Health = health.Check(live, node.Policy.Health, health.Hints{})
			}
			if state.refused[node.ID] == node.Hash+string(live.GetUID()) && own.IsDesired(node.ID) {
				observed.Failure = &decide.Failure{Verb: decide.Update, Message: "cannot be changed in place", Permanent: true, Immutable: true}
			}
		} else if hash, known := state.applied[node.ID]; own.IsDesired(node.ID) && known {
			observed.Applied = node.Version(hash)
		} else if own.IsDesired(node.ID) {
			observed.Applied = node.VersionFrom(lastApplied[node.Member])
		}
		if objects[node.ID] = observed; !own.IsDesired(node.ID) {
			state.applied[node.ID] = ""
		}
	}
	return objects
}

func (c *simulatedCluster) perform(action decide.Action, owner ownership.Claimant, state *simulatedSyncState) {
	live := action.Live
	switch action.Verb {
	case decide.Create, decide.Update, decide.Repair:
		applied := ownership.Apply{Claimant: owner, Node: action.Node, Live: live, AddJobFinalizer: action.AddJobFinalizer}.Object().DeepCopy()
		if live != nil && changesImmutableField(live, applied) {
			state.refused[action.Node.ID] = action.Node.Hash + string(live.GetUID())
			return
		}
		c.put(applied, false)
	case decide.Delete:
		c.remove(live, false)
	case decide.Withdraw:
		shared, _ := model.StateOf(c.name, live)
		c.put(model.Member{Object: shared.Object, Version: c.originals[action.Node.ID]}.Manifest(), false)
	case decide.ReleaseJob:
		// The Job's TTL is over.
		delete(c.objects, action.Node.ID)
	case decide.Adopt:
		c.patchMetadata(live, ownership.Adopt(live, owner))
	case decide.Unadopt:
		c.patchMetadata(live, ownership.Unadopt(live, owner))
	case decide.Keep:
		c.patchMetadata(live, ownership.Keep(live, owner))
	case decide.Reclaim:
		c.patchMetadata(live, ownership.Reclaim(live, owner, action.Node.Policy.Ownership))
	case decide.HandOver:
		c.patchMetadata(live, ownership.HandOver(live, owner, ownership.Claimant{Owner: action.NextOwner}, action.Node.Policy.Removal <= plan.KeepUnlessShared))
	default:
		c.t.Fatalf("unexpected %s of %s", action.Verb, action.Node.ID)
	}
}

func changesImmutableField(live, applied *unstructured.Unstructured) bool {
	before, _ := model.StateOf("", live)
	after, _ := model.StateOf("", applied)
	return before.Version != after.Version && (live.Object["immutable"] == true || before.Kind == model.Job)
}

func (c *simulatedCluster) patchMetadata(live *unstructured.Unstructured, change *ownership.MetadataPatch) {
	patch, err := change.Encode()
	c.must(err)
	encoded, err := json.Marshal(live.Object)
	c.must(err)
	encoded, err = jsonpatch.MergePatch(encoded, patch)
	c.must(err)
	amended := &unstructured.Unstructured{}
	c.must(amended.UnmarshalJSON(encoded))
	c.put(amended, false)
}

func (c *simulatedCluster) put(object *unstructured.Unstructured, byHand bool) {
	id, verb := plan.IDOf(object), model.Created
	object.SetUID(c.newUID())
	if old := c.objects[id]; old != nil {
		verb = model.Updated
		object.SetUID(old.GetUID())
		if before, _ := model.StateOf(c.name, old); !before.Shared() {
			c.originals[id] = before.Version
		}
	}
	condition := func(kind string) []any { return []any{tree.Map{"type": kind, "status": "True"}} }
	switch replicas := tree.Int(object.Object, "spec", "replicas"); model.Kind(id.Kind) {
	case model.Job:
		object.Object["status"] = tree.Map{"conditions": condition("Complete")}
	case model.Deployment:
		object.Object["status"] = tree.Map{"replicas": replicas, "updatedReplicas": replicas, "readyReplicas": replicas, "availableReplicas": replicas, "conditions": condition("Available")}
	default:
	}
	c.objects[id] = object
	c.log(verb, object, byHand)
}

func (c *simulatedCluster) remove(live *unstructured.Unstructured, byHand bool) {
	c.log(model.Deleted, live, byHand)
	if delete(c.objects, plan.IDOf(live)); len(live.GetFinalizers()) > 0 {
		c.objects[plan.IDOf(live)] = live.DeepCopy()
		c.objects[plan.IDOf(live)].SetDeletionTimestamp(&metav1.Time{Time: c.now})
	}
}

func (c *simulatedCluster) destroy(object model.Object) bool {
	id := plan.ID{Namespace: object.Namespace, Name: object.Name}
	id.Kind = string(object.Kind)
	live := c.objects[id]
	if live != nil {
		c.remove(live, true)
	}
	return live != nil
}

func (c *simulatedCluster) sorted() []*unstructured.Unstructured {
	return slices.SortedFunc(maps.Values(c.objects), func(a, b *unstructured.Unstructured) int {
		return strings.Compare(fmt.Sprint(plan.IDOf(a)), fmt.Sprint(plan.IDOf(b)))
	})
}

func (c *simulatedCluster) release() {
	for _, live := range c.sorted() {
		if live.GetDeletionTimestamp() != nil && slices.Contains(live.GetFinalizers(), model.Finalizer) {
			delete(c.objects, plan.IDOf(live))
			c.log(model.Released, live, true)
		}
	}
}

func (c *simulatedCluster) log(verb model.Verb, object *unstructured.Unstructured, byHand bool) {
	if state, modelled := model.StateOf(c.name, object); modelled {
		c.history.Writes = append(c.history.Writes, model.Write{At: c.tick(), Verb: verb, State: state, ByHand: byHand})
	}
}

func (c *simulatedCluster) states() (states []model.State) {
	for _, live := range c.sorted() {
		if state, modelled := model.StateOf(c.name, live); modelled {
			states = append(states, state)
		}
	}
	return states
}
