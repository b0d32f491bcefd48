package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	toolswatch "k8s.io/client-go/tools/watch"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/test/sandbox"
)

const deadline = 20 * time.Minute

// harness is a fresh fleet, with a controller on its default flags.
type harness struct {
	*testing.B
	*sandbox.Fleet
	namespaces int
}

func newFleet(b *testing.B, clusters ...string) *harness {
	b.Helper()
	b.ReportMetric(0, "ns/op")
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	fleet, err := sandbox.Start(b.Context(), sandbox.Options{Clusters: clusters, Audit: true, Progress: os.Stderr})
	if err != nil {
		b.Fatal(err)
	}
	h := &harness{B: b, Fleet: fleet}
	b.Cleanup(func() { h.must(fleet.Stop()) })
	return h
}

func newHarness(b *testing.B) *harness {
	b.Helper()
	h := newFleet(b, "a", "b", "c")
	h.must(h.Install(b.Context(), withProfiler()...))
	h.warmUp()
	return h
}

// warmUp sends one stack, so that no measurement includes connecting.
func (h *harness) warmUp() {
	namespace := h.namespace()
	h.untilReady(namespace, 1, func() { h.create(stackOf(namespace, "warm-up", 1, "")) })
}

func (h *harness) restart() {
	h.StopController()
	h.must(h.StartController(h.Context(), withProfiler()...))
	h.warmUp()
}

func (h *harness) usage(of *sandbox.Process) sandbox.Usage {
	usage, err := of.Usage()
	h.must(err)
	return usage
}

// settle waits until a process has used almost no CPU for the quiet period, and returns its total CPU time.
func (h *harness) settle(of *sandbox.Process, quiet time.Duration) (used time.Duration) {
	h.must(wait.PollUntilContextTimeout(h.Context(), quiet, deadline, true, func(context.Context) (bool, error) {
		last := used
		used = h.usage(of).CPU
		return used-last < quiet/50, nil
	}))
	return used
}

func (h *harness) await(condition wait.ConditionWithContextFunc) {
	h.must(wait.PollUntilContextTimeout(h.Context(), 5*pause, deadline, true, condition))
}

// metric adds up the controller's series that start with a prefix.
func (h *harness) metric(prefix string) float64 { return h.metricOf(h.Controller(), prefix) }

func (h *harness) metricOf(controller *sandbox.Controller, prefix string) (sum float64) {
	body, err := download(h.Context(), http.DefaultClient, controller.Metrics)
	h.must(err)
	for line := range strings.SplitSeq(string(body), "\n") {
		if strings.HasPrefix(line, prefix) {
			value, err := strconv.ParseFloat(line[strings.LastIndex(line, " ")+1:], 64)
			h.must(err)
			sum += value
		}
	}
	return sum
}

// each calls do count times, with the same concurrency as the floor measurement.
func (h *harness) each(count int, do func(i int) error) {
	var group errgroup.Group
	group.SetLimit(floorInFlight)
	for i := range count {
		group.Go(func() error { return do(i) })
	}
	h.must(group.Wait())
}

// report also logs a figure if the benchmark fails, because Go then prints no metrics.
func (h *harness) report(value float64, unit string) {
	h.ReportMetric(value, unit)
	h.Cleanup(func() {
		if h.Failed() {
			h.Logf("%.4g %s", value, unit)
		}
	})
}

func mebibytes(bytes int64) float64 { return float64(bytes) / (1 << 20) }

func ratio[T time.Duration | int64](a, b T) float64 { return float64(a) / float64(b) }

func (h *harness) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

// namespace creates a new namespace on the hub and in every cluster.
func (h *harness) namespace() string {
	h.namespaces++
	name := fmt.Sprint("bench-", h.namespaces)
	for _, cluster := range append(slices.Clone(h.Clusters), h.Hub) {
		h.must(cluster.Client.Create(h.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	}
	return name
}

func (h *harness) create(stack *v1alpha1.FederatedStack) {
	h.must(h.Hub.Client.Create(h.Context(), stack))
}

// configMap has 1 KiB of data.
func configMap(name, version string) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Data:       map[string]string{"version": version, "payload": strings.Repeat("x", 1024)},
	}
}

func encode(object *corev1.ConfigMap) []byte {
	encoded, _ := json.Marshal(object) //nolint:errchkjson // A ConfigMap always encodes.
	return encoded
}

func stackOf(namespace, name string, objects int, version string) *v1alpha1.FederatedStack {
	stack := &v1alpha1.FederatedStack{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	stack.Spec.Placement = &v1alpha1.Placement{ClusterSelector: &metav1.LabelSelector{}}
	for i := range objects {
		object := configMap(fmt.Sprint(name, "-", i), version)
		stack.Spec.Members = append(stack.Spec.Members, v1alpha1.Member{Name: object.Name, Template: &runtime.RawExtension{Raw: encode(object)}})
	}
	return stack
}

// until calls act, and returns how long it then takes until a watch in each cluster has shown count objects as done.
func until[T client.Object](
	h *harness, clusters []*sandbox.Cluster, list client.ObjectList, namespace string, count int, done func(T) bool, act func(),
) time.Duration {
	ctx, cancel := context.WithTimeout(h.Context(), deadline)
	defer cancel()
	finished := make(chan error, len(clusters))
	for _, cluster := range clusters {
		list, _ := list.DeepCopyObject().(client.ObjectList)
		h.must(cluster.Client.List(ctx, list, client.InNamespace(namespace)))
		// A busy server cuts a watch that falls behind.
		opened := make(chan struct{})
		announce := sync.OnceFunc(func() { close(opened) })
		events, err := toolswatch.NewRetryWatcherWithContext(ctx, list.GetResourceVersion(), &cache.ListWatch{
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				defer announce()
				return cluster.Client.Watch(ctx, list, &client.ListOptions{Namespace: namespace, Raw: &options})
			},
		})
		h.must(err)
		<-opened
		go func() {
			defer events.Stop()
			seen := map[string]bool{}
			for event := range events.ResultChan() {
				if event.Type == watch.Error {
					finished <- apierrors.FromObject(event.Object)
					return
				}
				if object, ok := event.Object.(T); ok && done(object) {
					seen[object.GetName()] = true
					if len(seen) == count {
						finished <- nil
						return
					}
				}
			}
			finished <- fmt.Errorf("the watch on %s ended with %d of %d done", cluster.Name, len(seen), count)
		}()
	}
	start := time.Now()
	act()
	for range clusters {
		h.must(<-finished)
	}
	return time.Since(start)
}

func (h *harness) untilReady(namespace string, stacks int, act func()) time.Duration {
	return until(h, []*sandbox.Cluster{h.Hub}, &v1alpha1.FederatedStackList{}, namespace, stacks, isReady, act)
}

func isReady(stack *v1alpha1.FederatedStack) bool {
	return stack.Status.ObservedGeneration == stack.Generation && meta.IsStatusConditionTrue(stack.Status.Conditions, v1alpha1.ConditionReady)
}

func (h *harness) untilApplied(clusters []*sandbox.Cluster, namespace string, objects int, version string, act func()) time.Duration {
	applied := func(object *corev1.ConfigMap) bool { return object.Data["version"] == version }
	return until(h, clusters, &corev1.ConfigMapList{}, namespace, objects, applied, act)
}

// writesSince counts the write requests in the clusters' audit logs. It leaves out Leases and the results of
// health probes.
func (h *harness) writesSince(start time.Time, clusters ...*sandbox.Cluster) (count int) {
	for _, cluster := range clusters {
		writes, err := cluster.Writes()
		h.must(err)
		count += len(slices.DeleteFunc(writes, func(write sandbox.Write) bool {
			return write.At.Before(start) || write.Resource == "kubefedclusters"
		}))
	}
	return count
}

func median(samples []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}
