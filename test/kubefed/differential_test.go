package kubefed

import (
	"fmt"
	"maps"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"fedstack.io/fedstack/internal/core/plan"
)

// cornerCases has a federated object for each rule that KubeFed's own sample does not exercise.
const cornerCases = `
{kind: FederatedConfigMap, metadata: {name: nowhere}, spec: {placement: {clusters: [], clusterSelector: {}}, template: {data: {a: b}}}}
{kind: FederatedConfigMap, metadata: {name: unplaced}, spec: {template: {data: {a: b}}}}
{kind: FederatedConfigMap, metadata: {name: selected}, spec: {placement: {clusterSelector: {matchLabels: {region: north}}}, template: {data: {a: b}}}}
{kind: FederatedConfigMap, metadata: {name: stranger}, spec: {placement: {clusters: [{name: cluster1}, {name: unjoined}]}}}
{kind: FederatedConfigMap, metadata: {name: annotated}, spec: {EVERYWHERE, template: {metadata: {name: other, annotations: {a: b}, labels: {c: d}}, data: {a: $(fedstack.cluster.name)}}}}
{kind: FederatedConfigMap, metadata: {name: lenient}, spec: {EVERYWHERE, template: {data: {a: b}}, overrides: [{clusterName: cluster1, clusterOverrides: [{path: /data/new, value: c}]}]}}
{kind: FederatedConfigMap, metadata: {name: misfit}, spec: {EVERYWHERE, overrides: [{clusterName: cluster1, clusterOverrides: [{path: /no/such/path, value: c}]}]}}
{kind: FederatedConfigMap, metadata: {name: renamer}, spec: {EVERYWHERE, overrides: [{clusterName: cluster1, clusterOverrides: [{path: /metadata/name, value: c}]}]}}
{kind: FederatedConfigMap, metadata: {name: adopted}, spec: {EVERYWHERE, template: {data: {a: b}}}}
{kind: FederatedConfigMap, metadata: {name: refuser}, spec: {EVERYWHERE, template: {data: {a: b}}}}
{kind: FederatedConfigMap, metadata: {name: orphan, annotations: {kubefed.io/orphan: "true"}}, spec: {EVERYWHERE, template: {metadata: {labels: {watched: "yes"}}}}}
{kind: FederatedDeployment, metadata: {name: retained}, spec: {EVERYWHERE, retainReplicas: true, WORKLOAD}}
{kind: FederatedDeployment, metadata: {name: divided}, spec: {EVERYWHERE, WORKLOAD}}
{apiVersion: scheduling.kubefed.io/v1alpha1, kind: ReplicaSchedulingPreference, metadata: {name: divided}, spec: {targetKind: FederatedDeployment, totalReplicas: 9, rebalance: true, intersectWithClusterSelector: false, clusters: {cluster1: {weight: 1}, cluster2: {weight: 2}}}}
`

// manifests turns one object per line into YAML documents, and expands the abbreviations in them.
func manifests(lines string) (all string) {
	short := strings.NewReplacer(
		"{kind: Federated", "{apiVersion: types.kubefed.io/v1beta1, kind: Federated",
		"EVERYWHERE", "placement: {clusterSelector: {}}",
		"WORKLOAD", "template: {spec: {replicas: 1, selector: {matchLabels: {a: b}}, "+
			"template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: v1, env: [{name: OLD}]}]}}}}",
	)
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		all += "---\n" + short.Replace(line) + "\n"
	}
	return all
}

// snapshot returns the statuses and objects that the two controllers must agree on.
func snapshot() map[string]string { return withObjects(statuses()) }

func withObjects(statuses map[string]string) map[string]string {
	all := maps.Clone(statuses)
	for name, object := range labelledObjects(plan.KubeFedLabel, "watched") {
		encoded, err := yaml.Marshal(plan.StripServerFields(object).Object)
		Expect(err).NotTo(HaveOccurred())
		all[name] = fmt.Sprint(object.GetLabels()[plan.KubeFedLabel], "\n", string(encoded))
	}
	return all
}

// step is a change, and patterns for the statuses which show that KubeFed has finished with it. A pattern holds until
// a later step replaces it.
type step struct {
	do    func()
	until map[string]string
}

func script() []step {
	const ns = " -n test-namespace"
	sample := filepath.Join(realKubeFed.Source, "example", "sample1")
	return []step{{
		func() {
			run("kubectl apply -f " + sample + "/namespace.yaml -f " + sample + "/federatednamespace.yaml")
		},
		map[string]string{"FederatedNamespace test-namespace": "True/ cluster1=/0 cluster2=/0"},
	}, {
		func() {
			run("kubectl --context cluster1 create configmap adopted --from-literal old=gone" + ns)
			runWithInput("{apiVersion: v1, kind: ConfigMap, metadata: {name: refuser, labels: {kubefed.io/managed: 'false'}}}", "kubectl --context cluster1 create -f -"+ns)
			files, err := filepath.Glob(sample + "/federated*.yaml")
			Expect(err).NotTo(HaveOccurred())
			run("kubectl apply -f " + strings.Join(files, ","))
			runWithInput(manifests(cornerCases), "kubectl apply -f -"+ns)
		},
		map[string]string{
			"FederatedDeployment test-deployment": "cluster1=/3 cluster2=/5", "FederatedDeployment divided": "cluster1=/3 cluster2=/6",
			"FederatedDeployment retained": "cluster1=/1 cluster2=/1",
		},
	}, {
		func() {
			run("kubectl --context cluster1 scale deployment retained --replicas 4" + ns)
			run("kubectl --context cluster1 annotate service test-service theirs=kept" + ns)
			run(`kubectl patch fdeploy retained --type json -p [{"op":"remove","path":"/spec/template/spec/template/spec/containers/0/env"}]` + ns)
			run(`kubectl patch fsvc test-service --type merge -p {"spec":{"template":{"spec":{"selector":{"app":"other"}}}}}` + ns)
			run(`kubectl patch fcm test-configmap --type merge -p {"spec":{"placement":{"clusters":[{"name":"cluster2"}]}}}` + ns)
			run("kubectl delete --wait=false fcm orphan annotated" + ns)
		},
		map[string]string{
			"FederatedDeployment retained": "cluster1=/4 cluster2=/1", "FederatedConfigMap test-configmap": "True/ cluster2=/0",
			"FederatedConfigMap orphan": "^$", "FederatedConfigMap annotated": "^$",
		},
	}}
}

func wipe() {
	run("kubectl delete federatedclusterroles,federatedclusterrolebindings,namespaces test-clusterrole test-clusterrolebinding test-namespace --ignore-not-found")
	Eventually(labelledObjects).WithArguments(plan.KubeFedLabel, "watched").Should(BeEmpty())
}

var _ = It("Given the same inputs as KubeFed, FedStack creates the same objects and reports the same status", func() {
	runKubeFed()
	var snapshots []map[string]string
	patterns := map[string]string{}
	for _, step := range script() {
		step.do()
		maps.Copy(patterns, step.until)
		snapshots = append(snapshots, withObjects(finalStatuses(patterns)))
	}
	Expect(len(snapshots[1])).To(BeNumerically(">", 45))

	// FedStack also has to delete what KubeFed created.
	runFedStack()
	wipe()
	DeferCleanup(wipe)
	for i, step := range script() {
		step.do()
		Eventually(snapshot).Should(BeComparableTo(snapshots[i]), "after step %d", i+1)
	}
})
