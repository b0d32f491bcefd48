package bench

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cli/install"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/test/sandbox"
)

const (
	maxFleetMiB      = 1536
	maxFleetSlowdown = 1.5
	maxFirstEdit     = time.Minute
	shards           = 4
	bindingSyncs     = `workqueue_work_duration_seconds_count{controller="binding"`
)

var (
	fleetClusters = flag.Int("fleet-clusters", 1000, "The number of simulated clusters in BenchmarkFleet.")
	fleetStacks   = flag.Int("fleet-stacks", 100, "The number of stacks in BenchmarkFleet.")
)

// fleetRun is a real hub with simulated clusters, each of which gets every stack.
type fleetRun struct {
	*harness
	namespace string
	clusters  simulatedFleet
	edits     int
}

// BenchmarkFleet sends stacks of one object to every cluster of a simulated fleet, restarts the controller, and then
// replaces it with shards. The floor is a bare client that writes the same bindings and statuses to a hub of its own.
func BenchmarkFleet(b *testing.B) {
	var elapsed time.Duration
	var written []v1alpha1.StackBinding
	b.Run("FedStack", func(b *testing.B) {
		f := &fleetRun{}
		f.harness, f.namespace, f.clusters = newSimulatedFleet(b, *fleetClusters)
		elapsed = f.send()
		written = f.listBindings()
		f.restartAndEdit()
		f.runShards()
	})
	b.Run("Floor", func(b *testing.B) {
		if len(written) == 0 {
			b.Skip("it writes the bindings that FedStack has written")
		}
		h := newFleet(b)
		floor := h.writeBare(written)
		h.report(floor.Seconds(), "floor-s")
		h.report(ratio(elapsed, floor), "ready/floor")
		if ratio(elapsed, floor) > maxFleetSlowdown {
			b.Errorf("the goal is %v times the floor", maxFleetSlowdown)
		}
	})
}

func (f *fleetRun) bindingCount() int { return *fleetStacks * len(f.clusters) }

func (f *fleetRun) send() time.Duration {
	controller, hub := f.Controller().Process, f.Hub.APIServer()
	f.report(mebibytes(f.usage(controller).PeakMemory), "no-stacks-MiB")
	controllerBefore, hubBefore, start := f.usage(controller).CPU, f.usage(hub).CPU, time.Now()
	f.profileCPU("send", 20*time.Second)
	elapsed := f.untilReady(f.namespace, *fleetStacks, func() {
		f.each(*fleetStacks, func(i int) error {
			return f.Hub.Client.Create(f.Context(), stackOf(f.namespace, fmt.Sprint("stack-", i), 1, "$(fedstack.cluster.labels.version)"))
		})
	})
	used, hubUsed := f.usage(controller), f.usage(hub)
	f.profileHeap("ready")
	f.report(elapsed.Seconds(), "ready-s")
	f.report((used.CPU - controllerBefore).Seconds(), "cpu-s")
	f.report((hubUsed.CPU - hubBefore).Seconds(), "hub-cpu-s")
	f.report(mebibytes(used.PeakMemory), "peak-MiB")
	f.report(mebibytes(hubUsed.PeakMemory), "hub-peak-MiB")
	f.report(float64(f.writesSince(start, f.Hub))/float64(f.bindingCount()), "hub-writes/binding")
	size, err := f.EtcdSize()
	f.must(err)
	f.report(mebibytes(size), "etcd-MiB")
	if writes := f.clusters.writeCount(); mebibytes(used.PeakMemory) > maxFleetMiB || writes != f.bindingCount() {
		f.Errorf("the goal is %d MiB, and one write for each object. There were %d", maxFleetMiB, writes)
	}
	return elapsed
}

func (f *fleetRun) listBindings() (all []v1alpha1.StackBinding) {
	for page := (v1alpha1.StackBindingList{}); ; {
		next := client.Continue(page.Continue)
		page = v1alpha1.StackBindingList{}
		f.must(f.Hub.Client.List(f.Context(), &page, client.Limit(2000), next))
		if all = append(all, page.Items...); page.Continue == "" {
			return all
		}
	}
}

// restartAndEdit kills the controller, and edits a stack as soon as the next one has started. That one first has to wait
// for the Lease.
func (f *fleetRun) restartAndEdit() {
	f.KillController()
	start, writesBefore := time.Now(), f.clusters.writeCount()
	f.must(f.StartController(f.Context(), withProfiler("--leader-elect")...))
	f.profileCPU("restart", 40*time.Second)
	f.edit()
	edited := time.Since(start)
	f.awaitAllSynced(f.Controller())
	f.report(edited.Seconds(), "restart-edit-s")
	f.report(time.Since(start).Seconds(), "restart-synced-s")

	f.report(f.coresAtRest(), "cores-at-rest")
	used := f.usage(f.Controller().Process)
	f.profileHeap("restarted")
	f.report(mebibytes(used.PeakMemory), "restart-peak-MiB")
	f.expectOnlyTheEdit(start, writesBefore, "restart")
	if edited > maxFirstEdit || mebibytes(used.PeakMemory) > maxFleetMiB {
		f.Errorf("the goals after a restart are an edit within %s, and %d MiB", maxFirstEdit, maxFleetMiB)
	}
}

const editedStack = "stack-0"

// edit returns once the stack is ready in all clusters with new content.
func (f *fleetRun) edit() {
	f.edits++
	stack := stackOf(f.namespace, editedStack, 0, "")
	patch := fmt.Appendf(nil, `[{"op":"replace","path":"/spec/members/0/template/data/version","value":"edit-%d"}]`, f.edits)
	until(f.harness, []*sandbox.Cluster{f.Hub}, &v1alpha1.FederatedStackList{}, f.namespace, 1,
		func(seen *v1alpha1.FederatedStack) bool { return seen.Name == editedStack && isReady(seen) },
		func() { f.must(f.Hub.Client.Patch(f.Context(), stack, client.RawPatch(types.JSONPatchType, patch))) })
}

// awaitAllSynced returns once some controllers have together had a sync for each binding, and have none queued.
func (f *fleetRun) awaitAllSynced(controllers ...*sandbox.Controller) {
	f.await(func(context.Context) (bool, error) {
		var synced, queued float64
		for _, controller := range controllers {
			synced += f.metricOf(controller, bindingSyncs)
			queued += f.metricOf(controller, "workqueue_depth{")
		}
		return synced >= float64(f.bindingCount()) && queued == 0, nil
	})
}

// expectOnlyTheEdit leaves out what a change of leader writes, which is an Event in the system namespace.
func (f *fleetRun) expectOnlyTheEdit(since time.Time, clusterWritesBefore int, phase string) {
	writes, err := f.Hub.Writes()
	f.must(err)
	writes = slices.DeleteFunc(writes, func(write sandbox.Write) bool {
		stack, _, _ := strings.Cut(write.Name, ".")
		return write.At.Before(since) || stack == editedStack || slices.Contains([]string{"events", "secrets", "kubefedclusters"}, write.Resource)
	})
	toClusters := f.clusters.writeCount() - clusterWritesBefore - len(f.clusters)
	f.report(float64(len(writes)+toClusters), phase+"-other-writes")
	if len(writes) > 0 || toClusters != 0 {
		f.Errorf("%s: besides the edit, %d writes went to clusters and %d to the hub: %+v", phase, toClusters, len(writes), writes[:min(len(writes), 3)])
	}
}

// runShards replaces the controller with shards, and edits a stack through them.
func (f *fleetRun) runShards() {
	f.StopController()
	start, writesBefore := time.Now(), f.clusters.writeCount()
	replicas := make([]*sandbox.Controller, shards)
	f.each(shards, func(i int) (err error) {
		replicas[i], err = f.StartReplica(f.Context(), sandbox.Replica{Flags: withProfiler("--sharded")})
		f.Cleanup(func() { replicas[i].Stop(syscall.SIGKILL) })
		return err
	})
	f.edit()
	f.awaitAllSynced(replicas...)
	f.report(time.Since(start).Seconds(), "shards-synced-s")
	f.expectOnlyTheEdit(start, writesBefore, "shards")
	var followers []int64
	for _, replica := range replicas {
		peak := f.usage(replica.Process).PeakMemory
		// Only the leader exports this metric.
		if f.metricOf(replica, "fedstack_stacks{") > 0 {
			f.report(mebibytes(peak), "leader-MiB")
		} else {
			followers = append(followers, peak)
		}
		share := f.metricOf(replica, `fedstack_writes_total{`) / float64(len(f.clusters))
		f.Logf("a shard has %.0f%% of the clusters, and peaks at %.0f MiB", 100*share, mebibytes(peak))
		if share < 0.5/shards || share > 1.5/shards {
			f.Errorf("that is not about one part in %d", shards)
		}
	}
	f.report(mebibytes(mean(followers)), "shard-MiB")
}

// writeBare has the controller's own token and as many requests in flight, so that both pay the same.
func (h *harness) writeBare(bindings []v1alpha1.StackBinding) time.Duration {
	_, err := h.Fleet.Run(h.Context(), "", "fedstackctl", "init")
	h.must(err)
	kubeconfig, err := h.KubeconfigOf(h.Context(), v1alpha1.DefaultSystemNamespace, install.ControllerName)
	h.must(err)
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	h.must(err)
	config.QPS = -1
	bare, err := client.New(config, client.Options{Scheme: hubclient.NewScheme()})
	h.must(err)
	var group errgroup.Group
	group.SetLimit(hubclient.MaxInFlight)
	namespace, hubBefore, start := h.namespace(), h.usage(h.Hub.APIServer()).CPU, time.Now()
	for i := range bindings {
		group.Go(func() error {
			from := &bindings[i]
			binding := &v1alpha1.StackBinding{Spec: from.Spec, ObjectMeta: metav1.ObjectMeta{
				Namespace: namespace, Name: from.Name, Labels: from.Labels, Annotations: from.Annotations, Finalizers: from.Finalizers,
			}}
			if err := bare.Create(h.Context(), binding); err != nil {
				return err
			}
			return bare.Status().Update(h.Context(), &v1alpha1.StackBinding{ObjectMeta: hubclient.MetaForStatusUpdate(binding.ObjectMeta), Status: from.Status})
		})
	}
	h.must(group.Wait())
	h.report((h.usage(h.Hub.APIServer()).CPU - hubBefore).Seconds(), "hub-cpu-s")
	return time.Since(start)
}
