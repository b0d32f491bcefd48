package bench

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/test/testkit"
)

const (
	// valueSamples is fewer than the changes in a row after which a value counts as flapping.
	valueSamples = 15
	// maxValueCost is how many times as long as an update a changed value may take.
	maxValueCost = 2

	meshClusters = 100
	// maxMeshWrites is how many writes to the hub a change of the mesh may cost for each cluster.
	maxMeshWrites = 8
)

func (h *harness) stackFrom(namespace, name, spec string) *v1alpha1.FederatedStack {
	stack := testkit.Stack(h, name, spec)
	stack.Namespace = namespace
	return stack
}

// BenchmarkValues times a value from its change in cluster a until its consumer in b has it, beside an update of a stack
// in b. It takes the three in turn, so that a change in the machine's speed affects them alike.
func BenchmarkValues(b *testing.B) {
	h := newHarness(b)
	source, target := h.Clusters[0], h.Clusters[1:2]
	pairOf := func(kind string) string {
		namespace := h.namespace()
		stack := h.stackFrom(namespace, "pair", fmt.Sprintf(`
placement: {clusters: [{name: a}, {name: b}]}
members:
- name: source
  placement: {clusters: [{name: a}]}
  template: {apiVersion: v1, kind: %[1]s, metadata: {name: source}}
  outputs: [{name: out, value: "self.?data.?version.orValue('')"}]
- name: consumer
  placement: {clusters: [{name: b}]}
  inputs: [{name: in, member: source, output: out}]
  template: {apiVersion: v1, kind: %[1]s, metadata: {name: consumer}, data: {version: $(fedstack.inputs.in)}}`, kind))
		h.untilReady(namespace, 1, func() { h.create(stack) })
		return namespace
	}
	plain, sensitive, single := pairOf("ConfigMap"), pairOf("Secret"), stackOf(h.namespace(), "single", 1, "first")
	single.Spec.Placement = &v1alpha1.Placement{Clusters: []v1alpha1.ClusterReference{{Name: "b"}}}
	h.untilReady(single.Namespace, 1, func() { h.create(single) })
	change := func(object client.Object, namespace, version string) func() {
		object.SetNamespace(namespace)
		object.SetName("source")
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"data":{"version":%q}}`, version))
		return func() { h.must(source.Client.Patch(h.Context(), object, patch)) }
	}

	var updates, plains, sensitives []time.Duration
	for i := range valueSamples {
		version := fmt.Sprint(i)
		edit := client.RawPatch(types.JSONPatchType, fmt.Appendf(nil, `[{"op":"replace","path":"/spec/members/0/template/data/version","value":%q}]`, version))
		h.settle(h.Controller().Process, pause)
		updates = append(updates, h.untilApplied(target, single.Namespace, 1, version, func() { h.must(h.Hub.Client.Patch(h.Context(), single, edit)) }))
		h.settle(h.Controller().Process, pause)
		plains = append(plains, h.untilApplied(target, plain, 1, version, change(&corev1.ConfigMap{}, plain, version)))
		h.settle(h.Controller().Process, pause)
		hasVersion := func(secret *corev1.Secret) bool { return string(secret.Data["version"]) == version }
		sensitives = append(sensitives, until(h, target, &corev1.SecretList{}, sensitive, 1, hasVersion,
			change(&corev1.Secret{}, sensitive, base64.StdEncoding.EncodeToString([]byte(version)))))
	}
	h.report(median(updates).Seconds()*1000, "update-ms")
	for kind, times := range map[string][]time.Duration{"plain": plains, "sensitive": sensitives} {
		h.report(ratio(median(times), median(updates)), kind+"/update")
		if median(times) > maxValueCost*median(updates) {
			b.Errorf("a %s value took %s, which is more than %d times an update's %s", kind, median(times), maxValueCost, median(updates))
		}
	}
}

// BenchmarkMesh counts the writes for a stack in which each of many simulated clusters reads an output of all.
func BenchmarkMesh(b *testing.B) {
	h, namespace, clusters := newSimulatedFleet(b, meshClusters+1)
	last := fmt.Sprint("c", meshClusters)
	label := func(version string) {
		_, err := h.Fleet.Run(b.Context(), "", "kubectl", "label", "kubefedcluster", last, "version="+version, "--overwrite", "-n", v1alpha1.DefaultSystemNamespace)
		h.must(err)
	}
	label("0")
	mesh := h.stackFrom(namespace, "mesh", `
placement: {clusterSelector: {matchLabels: {version: "1"}}}
members:
- name: gateway
  template: {apiVersion: v1, kind: ConfigMap, metadata: {name: gateway}, data: {address: "$(fedstack.cluster.name).example.com:1"}}
  outputs: [{name: address, value: self.data.address}]
- name: peers
  inputs: [{name: all, member: gateway, output: address, scope: AllClusters, value: "self.map(peer, peer.value).join(' ')"}]
  template: {apiVersion: v1, kind: ConfigMap, metadata: {name: peers}, data: {all: $(fedstack.inputs.all)}}`)

	measure := func(name string, size int, port string, act func()) {
		start, before, cpu := time.Now(), clusters.writeCount(), h.usage(h.Controller().Process).CPU
		act()
		h.must(wait.PollUntilContextTimeout(h.Context(), 100*time.Millisecond, deadline, true, func(context.Context) (bool, error) {
			return countKnowing(clusters, size, port) == size, nil
		}))
		h.report(time.Since(start).Seconds(), name+"-s")
		// The details of a status follow a few seconds later.
		h.report((h.settle(h.Controller().Process, 5*time.Second) - cpu).Seconds(), name+"-cpu-s")
		toHub, toClusters := float64(h.writesSince(start, h.Hub))/float64(size), float64(clusters.writeCount()-before)/float64(size)
		h.report(toHub, name+"-hub-writes/cluster")
		h.report(toClusters, name+"-writes/cluster")
		if toHub > maxMeshWrites {
			b.Errorf("%s took %.1f writes to the hub for each cluster, and may take %d", name, toHub, maxMeshWrites)
		}
	}
	measure("place", meshClusters, ":1", func() { h.create(mesh) })
	measure("join", meshClusters+1, ":1", func() { label("1") })
	measure("update", meshClusters+1, ":2", func() {
		edit := `[{"op":"replace","path":"/spec/members/0/template/data/address","value":"$(fedstack.cluster.name).example.com:2"}]`
		h.must(h.Hub.Client.Patch(h.Context(), mesh, client.RawPatch(types.JSONPatchType, []byte(edit))))
	})
}

// countKnowing counts the clusters that have a number of gateways with a port.
func countKnowing(clusters simulatedFleet, gateways int, port string) (count int) {
	for _, cluster := range clusters {
		var peers corev1.ConfigMap
		if json.Unmarshal(cluster.object("configmaps", "peers"), &peers) == nil && strings.Count(peers.Data["all"], port) == gateways {
			count++
		}
	}
	return count
}
