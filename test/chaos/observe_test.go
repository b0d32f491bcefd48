package chaos

import (
	"net/http"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/test/model"
	"fedstack.io/fedstack/test/sandbox"
)

var (
	configMaps = schema.GroupVersionKind{Version: "v1", Kind: string(model.ConfigMap)}
	// kinds has the model's kinds, by resource.
	kinds = map[string]schema.GroupVersionKind{
		"configmaps":  configMaps,
		"secrets":     {Version: "v1", Kind: string(model.Secret)},
		"jobs":        {Group: "batch", Version: "v1", Kind: string(model.Job)},
		"deployments": {Group: "apps", Version: "v1", Kind: string(model.Deployment)},
	}
)

// list returns the objects of a kind in the round's namespaces.
func (r *round) list(cluster *sandbox.Cluster, kind schema.GroupVersionKind) (all []unstructured.Unstructured) {
	for _, namespace := range r.namespaces() {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(kind)
		Expect(cluster.Client.List(ctx, &list, client.InNamespace(namespace))).To(Succeed())
		all = append(all, list.Items...)
	}
	return all
}

func (r *round) live() (states []model.State) {
	for _, cluster := range fleet.Clusters {
		for _, kind := range kinds {
			for _, object := range r.list(cluster, kind) {
				if state, known := model.StateOf(cluster.Name, &object); known {
					states = append(states, state)
				}
			}
		}
	}
	return states
}

// readWrites adds to the history what is new in the audit logs.
func (r *round) readWrites() {
	for _, cluster := range fleet.Clusters {
		logged, err := cluster.Writes()
		Expect(err).NotTo(HaveOccurred())
		for _, entry := range logged[r.auditOffsets[cluster.Name]:] {
			_, modelled := kinds[entry.Resource]
			tookEffect := entry.Code < http.StatusMultipleChoices && !entry.DryRun
			if modelled && tookEffect && slices.Contains(r.namespaces(), entry.Namespace) {
				r.history.Writes = append(r.history.Writes, writeOf(cluster.Name, entry))
			}
		}
		r.auditOffsets[cluster.Name] = len(logged)
	}
}

func writeOf(cluster string, entry sandbox.Write) model.Write {
	write := model.Write{At: entry.At.Local(), Verb: model.Updated, Late: strings.Contains(entry.Query, lateMark)}
	if entry.Verb == "delete" {
		write.Verb, write.Cluster = model.Deleted, cluster
		write.Object = model.Object{Kind: model.Kind(kinds[entry.Resource].Kind), Namespace: entry.Namespace, Name: entry.Name}
		return write
	}
	if entry.Code == http.StatusCreated {
		write.Verb = model.Created
	}
	var answer unstructured.Unstructured
	Expect(answer.UnmarshalJSON(entry.Response)).To(Succeed(), "%+v", entry)
	write.State, _ = model.StateOf(cluster, &answer)
	return write
}

// stacks returns all stacks on the hub. Earlier rounds leave none.
func stacks() []v1alpha1.FederatedStack {
	var list v1alpha1.FederatedStackList
	Expect(fleet.Hub.Client.List(ctx, &list)).To(Succeed())
	return list.Items
}

func stackBindings() []v1alpha1.StackBinding {
	var list v1alpha1.StackBindingList
	Expect(fleet.Hub.Client.List(ctx, &list)).To(Succeed())
	return list.Items
}

// markSeen marks the edits that the controller is now known to have observed.
func (r *round) markSeen() {
	type subject struct {
		stack      model.Stack
		cluster    string
		suspension bool
	}
	overwritten := sets.New[subject]()
	live := stacks()
	for i, edit := range slices.Backward(r.history.Edits) {
		about := subject{stack: edit.Stack, cluster: edit.Cluster, suspension: edit.Action == model.Suspend || edit.Action == model.Resume}
		changesSpec := about.suspension || edit.Action == model.Set || edit.Action == model.Delete
		if !changesSpec || overwritten.Has(about) {
			continue
		}
		overwritten.Insert(about)
		if !edit.Seen.IsZero() {
			continue
		}
		if edit.Action == model.Set && compiled(live, edit.Stack) || edit.Action == model.Suspend && suspended(live, edit) {
			r.history.Edits[i].Seen = time.Now()
		}
	}
}

// compiled reports whether a stack's latest revision is that of its spec.
func compiled(live []v1alpha1.FederatedStack, id model.Stack) bool {
	return slices.ContainsFunc(live, func(stack v1alpha1.FederatedStack) bool {
		ready := meta.FindStatusCondition(stack.Status.Conditions, v1alpha1.ConditionReady)
		return client.ObjectKeyFromObject(&stack) == id && stack.Status.ObservedGeneration == stack.Generation && ready != nil &&
			!slices.Contains([]string{v1alpha1.ReasonInvalidSpec, v1alpha1.ReasonWaitingForSource, v1alpha1.ReasonHubError}, ready.Reason)
	})
}

// suspended reports whether every binding that a Suspend affects has reported it.
func suspended(live []v1alpha1.FederatedStack, edit model.Edit) bool {
	affected := slices.DeleteFunc(stackBindings(), func(binding v1alpha1.StackBinding) bool {
		return binding.Spec.Cluster != edit.Cluster && (model.Stack{Namespace: binding.Namespace, Name: binding.Spec.Stack}) != edit.Stack
	})
	if len(affected) == 0 || edit.Cluster == "" && !compiled(live, edit.Stack) {
		return false
	}
	return !slices.ContainsFunc(affected, func(binding v1alpha1.StackBinding) bool {
		return !binding.Spec.Suspend || binding.Status.ObservedGeneration != binding.Generation
	})
}

// resolvedWrites counts the writes that have a chart's token or password, and those that have the value of an input.
func (r *round) resolvedWrites() (generated, withInput int) {
	for _, write := range r.history.Writes {
		if write.Token+write.Password != "" {
			generated++
		}
		if write.Input != "" {
			withInput++
		}
	}
	return generated, withInput
}
