// Package bench measures the real controller on a hub and three real API servers. Each figure that
// matters is a ratio to another of the same run, so that runs on different machines compare.
package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/test/sandbox"
)

const deadline = 10 * time.Minute

// harness is a fresh fleet, with a controller on its default flags.
type harness struct {
	*testing.B
	*sandbox.Fleet
	namespaces int
}

func newHarness(b *testing.B) *harness {
	b.Helper()
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	fleet, err := sandbox.Start(b.Context(), sandbox.Options{Clusters: []string{"a", "b", "c"}, Audit: true, Progress: os.Stderr})
	if err != nil {
		b.Fatal(err)
	}
	h := &harness{B: b, Fleet: fleet}
	b.Cleanup(func() { h.must(fleet.Stop()) })
	h.must(fleet.Install(b.Context()))
	// One stack first, so that no measurement includes connecting.
	namespace := h.namespace()
	h.untilReady(namespace, 1, func() { h.create(stackOf(namespace, "warm-up", 1, "")) })
	return h
}

func (h *harness) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

// namespace makes a new one on the hub and in every cluster.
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

// until times from the start of act until, in each cluster, a watch has shown count objects that are done.
func until[T client.Object](h *harness, clusters []*sandbox.Cluster, list client.ObjectList, namespace string, count int, done func(T) bool, act func()) time.Duration {
	ctx, cancel := context.WithTimeout(h.Context(), deadline)
	defer cancel()
	finished := make(chan error, len(clusters))
	for _, cluster := range clusters {
		h.must(cluster.Client.List(ctx, list, client.InNamespace(namespace)))
		events, err := cluster.Client.Watch(ctx, list, &client.ListOptions{Namespace: namespace, Raw: &metav1.ListOptions{ResourceVersion: list.GetResourceVersion()}})
		h.must(err)
		go func() {
			defer events.Stop()
			seen := map[string]bool{}
			for event := range events.ResultChan() {
				if object, ok := event.Object.(T); ok && done(object) {
					if seen[object.GetName()] = true; len(seen) == count {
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
	return until(h, []*sandbox.Cluster{h.Hub}, &v1alpha1.FederatedStackList{}, namespace, stacks, func(stack *v1alpha1.FederatedStack) bool {
		return stack.Status.ObservedGeneration == stack.Generation && meta.IsStatusConditionTrue(stack.Status.Conditions, v1alpha1.ConditionReady)
	}, act)
}

func (h *harness) untilApplied(clusters []*sandbox.Cluster, namespace string, objects int, version string, act func()) time.Duration {
	return until(h, clusters, &corev1.ConfigMapList{}, namespace, objects, func(object *corev1.ConfigMap) bool { return object.Data["version"] == version }, act)
}

// writesSince counts the writes that some clusters were asked for, by their audit logs.
func (h *harness) writesSince(start time.Time, clusters ...*sandbox.Cluster) (count int) {
	for _, cluster := range clusters {
		writes, err := cluster.Writes()
		h.must(err)
		count += len(slices.DeleteFunc(writes, func(write sandbox.Write) bool { return write.At.Before(start) }))
	}
	return count
}

func median(samples []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}
