package integration

import (
	"encoding/json"
	"maps"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/test/sandbox"
)

// prediction is one entry of fedstackctl diff -o json, for one cluster.
type prediction struct {
	Clusters                       []string
	Object, Action, Obstacle, Diff string
}

// predict runs fedstackctl diff for a new spec. Its keys are like "a ConfigMap x".
func predict(stack *Stack, spec Spec) map[string]prediction {
	GinkgoHelper()
	file := newStack(stack.Name, spec)
	file.APIVersion, file.Kind = v1alpha1.GroupVersion.String(), v1alpha1.StackKind
	printed, err := tryRun("fedstackctl diff -o json -f -", string(raw(file).Raw))
	var entries []prediction
	Expect(json.Unmarshal([]byte(printed), &entries)).To(Succeed())
	if len(entries) == 0 {
		Expect(err).NotTo(HaveOccurred())
	} else {
		Expect(err).To(MatchError(ContainSubstring("exit status 1")))
	}
	predictions := map[string]prediction{}
	for _, entry := range entries {
		for _, cluster := range entry.Clusters {
			predictions[cluster+" "+strings.Replace(entry.Object, ns+"/", "", 1)] = entry
		}
	}
	return predictions
}

// liveObject is what a spec can see of an object from outside.
type liveObject struct {
	uid types.UID
	// content is YAML, with no metadata and no status.
	content     string
	annotations map[string]string
}

// liveObjects returns the objects in the spec's namespace, with the same keys as predict.
func liveObjects() map[string]liveObject {
	GinkgoHelper()
	objects := map[string]liveObject{}
	for _, cluster := range []*sandbox.Cluster{a, b, c} {
		for kind, apiVersion := range map[string]string{"ConfigMap": "v1", "Deployment": "apps/v1", "Job": "batch/v1"} {
			list := &unstructured.UnstructuredList{Object: tree.Map{"apiVersion": apiVersion, "kind": kind + "List"}}
			Expect(cluster.Client.List(ctx, list, client.InNamespace(ns))).To(Succeed())
			for _, object := range list.Items {
				content, err := yaml.Marshal(tree.Without(object.Object, "metadata", "status"))
				Expect(err).NotTo(HaveOccurred())
				// The Deployment controller counts its own revisions here.
				annotations := object.GetAnnotations()
				delete(annotations, "deployment.kubernetes.io/revision")
				objects[cluster.Name+" "+kind+" "+object.GetName()] = liveObject{uid: object.GetUID(), content: string(content), annotations: annotations}
			}
		}
		delete(objects, cluster.Name+" ConfigMap kube-root-ca.crt")
	}
	return objects
}

// changesSince names what has happened to each object. "metadata" is a change of owner alone.
func changesSince(before map[string]liveObject) map[string]string {
	GinkgoHelper()
	changes, after := map[string]string{}, liveObjects()
	for key := range before {
		if _, exists := after[key]; !exists {
			changes[key] = "delete"
		}
	}
	for key, object := range after {
		switch old, existed := before[key]; {
		case !existed:
			changes[key] = "create"
		case old.uid != object.uid:
			changes[key] = "recreate"
		case old.content != object.content:
			changes[key] = "update"
		case !maps.Equal(old.annotations, object.annotations):
			changes[key] = "metadata"
		}
	}
	return changes
}

// visibleChange is how each action of diff shows in a cluster, where that is not the action itself.
var visibleChange = map[string]string{"keep": "metadata", "hand over": "metadata"}

// expectPredictionToHold checks that diff predicts some actions, makes the edit, and checks that just those happen.
func expectPredictionToHold(stack *Stack, spec Spec, actions map[string]string) {
	GinkgoHelper()
	before, predictions := liveObjects(), predict(stack, spec)
	predicted, visible := map[string]string{}, map[string]string{}
	for key, entry := range predictions {
		Expect(entry.Obstacle).To(BeEmpty(), key)
		predicted[key], visible[key] = entry.Action, entry.Action
		if change, differs := visibleChange[entry.Action]; differs {
			visible[key] = change
		}
	}
	Expect(predicted).To(Equal(actions))

	edit(stack, func(current *Spec) { *current = spec })
	awaitReady(stack)
	Eventually(changesSince).WithArguments(before).Should(Equal(visible))
	after := liveObjects()
	for key, entry := range predictions {
		for line := range strings.Lines(entry.Diff) {
			if added, isAdded := strings.CutPrefix(line, "+"); isAdded && visible[key] == "update" {
				Expect(after[key].content).To(ContainSubstring(added), key)
			}
		}
	}
	Eventually(predict).WithArguments(stack, spec).Should(BeEmpty())
}

var _ = Describe("What diff predicts is what happens", mainSpecs, func() {
	It("when objects are added, changed, recreated, kept and removed, and the placement moves", func() {
		stack := createStack("app", Spec{Placement: on(a, b), Members: []Member{
			member(deployment("web", "v1")), member(configMap("old", "1")), member(configMap("same", "1")),
			withKeep(member(configMap("kept", "1"))), withRecreate(member(immutableConfigMap("1"))),
		}})
		awaitReady(stack)
		expectPredictionToHold(stack, Spec{Placement: on(a, c), Members: []Member{
			member(deployment("web", "v2")), member(configMap("new", "1")), member(configMap("same", "1")), withRecreate(member(immutableConfigMap("2"))),
		}}, map[string]string{
			"a Deployment web": "update", "a ConfigMap old": "delete", "a ConfigMap new": "create", "a ConfigMap kept": "keep", "a ConfigMap x": "recreate",
			"b Deployment web": "delete", "b ConfigMap old": "delete", "b ConfigMap same": "delete", "b ConfigMap kept": "keep", "b ConfigMap x": "delete",
			"c Deployment web": "create", "c ConfigMap new": "create", "c ConfigMap same": "create", "c ConfigMap x": "create",
		})
	})

	It("when a Job has run, and its object has been cleaned up", func() {
		stack := deploy(member(migrationJob("v1")), member(configMap("x", "1"), "migrate"))
		awaitReady(stack)
		run("kubectl delete job migrate -n " + ns + " --context a")
		expectPredictionToHold(stack, Spec{Placement: on(a), Members: []Member{member(migrationJob("v1")), member(configMap("x", "2"), "migrate")}},
			map[string]string{"a ConfigMap x": "update"})
	})

	It("when replicas are divided anew", func() {
		stack := createStack("app", Spec{Placement: on(a, b), Members: []Member{dividedMember(deployment("web", "v1"), 4, "a: {weight: 1}, b: {weight: 1}")}})
		awaitReady(stack)
		expectPredictionToHold(stack, Spec{Placement: on(a, b), Members: []Member{dividedMember(deployment("web", "v1"), 6, "a: {weight: 2}, b: {weight: 1}")}},
			map[string]string{"a Deployment web": "update"})
	})

	It("when another stack takes an object over", func() {
		stack := deploy(member(configMap("x", "1")), member(configMap("y", "1")))
		awaitReady(stack)
		next := createStack("next", Spec{Placement: on(a), Members: []Member{member(configMap("x", "1"))}})
		awaitState(next, a, v1alpha1.StateConflict)
		expectPredictionToHold(stack, Spec{Placement: on(a), Members: []Member{member(configMap("y", "1"))}}, map[string]string{"a ConfigMap x": "hand over"})
		awaitReady(next)
	})

	It("when another stack's dependency holds a removal", func() {
		stack := deploy(member(configMap("x", "1")), member(configMap("y", "1")))
		dependent := member(configMap("z", "1"))
		dependent.Dependencies = inCluster(configMap("x", ""))
		other := createStack("other", Spec{Placement: on(a), Members: []Member{dependent}})
		awaitReady(stack, other)

		spec := Spec{Placement: on(a), Members: []Member{member(configMap("y", "1"))}}
		before, predictions := liveObjects(), predict(stack, spec)
		Expect(predictions).To(HaveLen(1))
		Expect(predictions).To(HaveKeyWithValue("a ConfigMap x", And(HaveField("Action", "delete"), HaveField("Obstacle", ContainSubstring("other")))))
		edit(stack, func(current *Spec) { *current = spec })
		awaitState(stack, a, v1alpha1.StateRemoving, predictions["a ConfigMap x"].Obstacle)
		Expect(changesSince(before)).To(BeEmpty())

		deleteStack(other)
		Eventually(changesSince).WithArguments(before).Should(Equal(map[string]string{"a ConfigMap x": "delete", "a ConfigMap z": "delete"}))
	})
})
