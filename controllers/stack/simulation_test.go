package stack

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/rollout"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/scheduler"
	"fedstack.io/fedstack/test/model"
)

// The simulation puts the chaos run's model over the controller's pure decisions. A hub and its clusters are
// maps, and any step may stop after any of its writes.

var (
	firstSeed = flag.Uint64("simulation.seed", 1, "The first seed of the simulation.")
	seeds     = flag.Uint64("simulation.seeds", 24, "How many seeds to simulate.")
)

const (
	editsPerSeed = 120
	// settleRounds is how often everything may run before it must have settled.
	settleRounds = 120
)

type world struct {
	t       *testing.T
	random  *rand.Rand
	now     time.Time
	history model.History
	// faulty lets steps stop half way.
	faulty bool

	stacks   map[model.Stack]*simulatedStack
	sources  map[model.Object]*unstructured.Unstructured
	absent   map[model.Object]bool
	joined   map[string]scheduler.Cluster
	unjoined map[string]scheduler.Cluster
	clusters map[string]*simulatedCluster
	charts   simulatedCharts
	uids     int
}

func TestRandomEditsKeepEveryPromise(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			newWorld(t, seed).play(model.NewGenerator(seed, "simulated"))
		})
	}
}

func newWorld(t *testing.T, seed uint64) *world {
	t.Helper()
	w := &world{
		t: t, random: rand.New(rand.NewPCG(seed, 1)), now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), faulty: true,
		stacks: map[model.Stack]*simulatedStack{}, sources: map[model.Object]*unstructured.Unstructured{}, absent: map[model.Object]bool{},
		joined: map[string]scheduler.Cluster{}, unjoined: map[string]scheduler.Cluster{}, clusters: map[string]*simulatedCluster{},
	}
	for _, name := range model.Clusters() {
		w.joined[name] = scheduler.Cluster{Name: name, Labels: map[string]string{model.ClusterLabel: name}}
		w.clusters[name] = newSimulatedCluster(w, name)
	}
	return w
}

func (w *world) tick() time.Time {
	w.now = w.now.Add(time.Millisecond)
	return w.now
}

func (w *world) newUID() types.UID {
	w.uids++
	return types.UID(fmt.Sprint(w.uids))
}

// dies reports whether the controller stops before its next write.
func (w *world) dies() bool { return w.faulty && w.random.IntN(8) == 0 }

func (w *world) names() []model.Stack {
	return slices.SortedFunc(maps.Keys(w.stacks), func(a, b model.Stack) int { return strings.Compare(a.String(), b.String()) })
}

func (w *world) play(generator *model.Generator) {
	for range editsPerSeed {
		w.make(generator.Next())
		for range w.random.IntN(4) {
			w.runAll(50)
		}
		if w.random.IntN(10) == 0 {
			w.restart()
		}
	}
	w.faulty = false
	var unsettled []model.Violation
	for i, pending := range generator.Endings() {
		if unsettled = w.settle(pending, i == 0); len(unsettled) > 0 {
			break
		}
		if i == 0 {
			w.restartAtRest()
		}
	}
	for _, violation := range append(w.history.Check(), unsettled...) {
		w.t.Fatalf("replay with -simulation.seeds=1 -simulation.seed=N\n%s", w.history.Story(violation))
	}
}

func (w *world) restart() {
	for _, cluster := range w.clusters {
		clear(cluster.syncStates)
	}
}

// restartAtRest restarts the controller with the registry down. The oracle then allows no write.
func (w *world) restartAtRest() {
	w.make(model.Edit{Action: model.StopRegistry})
	w.make(model.Edit{Action: model.Rest})
	w.restart()
	rendered := w.charts.renders
	for range 3 {
		w.runAll(100)
	}
	if w.charts.renders > rendered {
		w.t.Error("a restart rendered a chart")
	}
	w.make(model.Edit{Action: model.StartRegistry})
}

// runAll gives each stack and each binding a chance to run, in a random order.
func (w *world) runAll(percent int) {
	var steps []func()
	for _, key := range w.names() {
		steps = append(steps, func() { w.reconcile(key) })
		for _, name := range model.Clusters() {
			steps = append(steps, func() { w.clusters[name].sync(key) })
		}
	}
	w.random.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })
	for _, step := range steps {
		if w.tick(); w.random.IntN(100) < percent {
			step()
		}
	}
}

func (w *world) settle(pending []model.Edit, wantReady bool) (unsettled []model.Violation) {
	for range settleRounds {
		pending = slices.DeleteFunc(pending, func(edit model.Edit) bool { return w.make(edit) || edit.Action != model.Set })
		w.now = w.now.Add(time.Second)
		w.runAll(100)
		var waits string
		for _, key := range w.names() {
			stack := w.stacks[key]
			if rollout := stack.Status.Rollout; rollout != nil && rollout.Phase == v1alpha1.RolloutAwaitingApproval {
				w.make(model.Edit{Action: model.Approve, Stack: key})
			}
			ready := stack.Status.ObservedGeneration == stack.Generation && meta.IsStatusConditionTrue(stack.Status.Conditions, v1alpha1.ConditionReady)
			if !stack.DeletionTimestamp.IsZero() || wantReady && !ready {
				waits += fmt.Sprintf("\n  %s: %s %v", key.Name, stack.Status.Message, stack.Status.Clusters)
			}
		}
		var live []model.State
		for _, name := range model.Clusters() {
			w.clusters[name].release()
			live = append(live, w.clusters[name].states()...)
		}
		if unsettled = []model.Violation{{Type: "a stack is stuck", Detail: waits}}; waits == "" && len(pending) == 0 {
			if unsettled = w.history.Unsettled(live); len(unsettled) == 0 {
				return nil
			}
		}
	}
	return unsettled
}

// make adds an edit to the history, unless it cannot be made.
func (w *world) make(edit model.Edit) bool {
	edit.At = w.tick()
	made := w.send(edit, w.stacks[edit.Stack])
	if made {
		w.history.Edits = append(w.history.Edits, edit)
	}
	return made
}

func (w *world) send(edit model.Edit, stack *simulatedStack) bool {
	cluster, joined := w.joined[edit.Cluster]
	switch edit.Action {
	case model.Set:
		return w.set(edit, stack)
	case model.Delete:
		if stack != nil && stack.DeletionTimestamp.IsZero() {
			stack.DeletionTimestamp = &metav1.Time{Time: w.now}
			stack.Generation++
		}
		return true
	case model.Approve:
		return runRolloutCommand(stack, func(rollout *rollout.Rollout) (string, error) { return rollout.Approve("", 0) })
	case model.Undo:
		return runRolloutCommand(stack, func(rollout *rollout.Rollout) (string, error) { return rollout.Undo(0) })
	case model.Suspend, model.Resume:
		if cluster.Suspended = edit.Action == model.Suspend; joined {
			w.joined[edit.Cluster] = cluster
		} else if stack != nil {
			stack.Spec.Suspend = cluster.Suspended
			stack.Generation++
		}
		return joined || stack != nil
	case model.Drain, model.Uncordon:
		cluster.Maintenance = map[model.Action]scheduler.Maintenance{model.Drain: scheduler.Drained}[edit.Action]
		w.joined[edit.Cluster] = cluster
	case model.RemoveSource, model.RestoreSource:
		w.absent[edit.Object] = edit.Action == model.RemoveSource
	case model.Unjoin:
		w.unjoined[edit.Cluster] = cluster
		delete(w.joined, edit.Cluster)
	case model.Rejoin:
		w.joined[edit.Cluster] = w.unjoined[edit.Cluster]
	case model.Plant:
		w.clusters[edit.Cluster].put(model.Member{Object: edit.Object}.Manifest(), true)
	case model.Destroy:
		return w.clusters[edit.Cluster].destroy(edit.Object)
	case model.Release:
		for _, name := range model.Clusters() {
			w.clusters[name].release()
		}
	case model.Rerender:
		if stack != nil {
			bindings.Rerender(stack.FederatedStack, v1alpha1.RetryAll, v1alpha1.RetryAll, w.now)
		}
		return stack != nil
	case model.DeleteBinding:
		return stack != nil && w.replaceBinding(stack, edit.Cluster)
	case model.StopRegistry, model.StartRegistry:
		w.charts.registryDown = edit.Action == model.StopRegistry
	case model.Rest:
	}
	return true
}

func (w *world) set(edit model.Edit, stack *simulatedStack) bool {
	if stack == nil {
		stack = newSimulatedStack(edit.Stack, w.newUID())
		w.stacks[edit.Stack] = stack
	} else if !stack.DeletionTimestamp.IsZero() {
		return false
	}
	maps.Copy(w.sources, edit.Spec.Sources(edit.Stack.Namespace))
	suspend := stack.Spec.Suspend
	stack.Spec = edit.Spec.API(simulatedRegistry)
	stack.Spec.Suspend, stack.edit = suspend, len(w.history.Edits)
	stack.Generation++
	return true
}

func runRolloutCommand(stack *simulatedStack, act func(*rollout.Rollout) (string, error)) bool {
	if stack == nil {
		return false
	}
	rollout := rollout.Of(stack.FederatedStack)
	_, err := act(rollout)
	if err == nil {
		hubclient.SetAnnotation(stack, v1alpha1.RolloutAnnotation, bindings.EncodeRollout(rollout.State))
	}
	return err == nil
}

func (w *world) must(err error) {
	if err != nil {
		w.t.Fatal(err)
	}
}
