package chaos

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/test/model"
)

const (
	// settleTimeout outlasts the controller's longest backoff, which is 30 seconds.
	settleTimeout = time.Minute
	settlePoll    = 150 * time.Millisecond

	stuck   model.ViolationType = "a stack is stuck"
	crashed model.ViolationType = "the controller crashed"
)

var (
	revisions = client.MatchingFields{"type": "fedstack.io/revision"}
	renders   = client.MatchingFields{"type": "fedstack.io/render"}
)

// finish lets every stack converge, deletes them all, and returns the round's violations.
func (r *round) finish() []model.Violation {
	for _, s := range fleet.injectors {
		s.late.Wait()
	}
	var remaining []model.Violation
	for i, pending := range r.Endings() {
		err := wait.PollUntilContextTimeout(ctx, settlePoll, settleTimeout, true, func(context.Context) (bool, error) {
			fleet.ensureReplicas(r.replicas)
			pending = slices.DeleteFunc(pending, func(edit model.Edit) bool { return r.tryEdit(edit) || edit.Action != model.Set })
			r.unblock()
			remaining = r.checkHub(i == 0)
			if len(remaining) == 0 {
				r.readWrites()
				remaining = r.history.Unsettled(r.live())
			}
			return len(pending)+len(remaining) == 0, nil
		})
		if err != nil {
			r.hubDump = fleet.kubectl("get fstack,sbind -A -o yaml")
			break
		}
		if i == 0 {
			r.restartAtRest()
		}
	}
	r.readWrites()
	Expect(r.history.Writes).To(ContainElement(HaveField("ByHand", BeFalse())), "the audit logs show no write")
	return append(r.history.Check(), remaining...)
}

// restartAtRest restarts the controller with the registry down, and waits until it has synced every binding.
func (r *round) restartAtRest() {
	r.tryEdit(model.Edit{Action: model.StopRegistry})
	defer r.tryEdit(model.Edit{Action: model.StartRegistry})
	r.tryEdit(model.Edit{Action: model.Rest})
	fleet.killAll()
	for _, binding := range stackBindings() {
		Expect(fleet.Hub.Client.Status().Patch(ctx, &binding, mergePatch(`{"status":{"observedGeneration":null}}`))).To(Succeed())
	}
	Eventually(func(g Gomega) {
		fleet.ensureReplicas(r.replicas)
		for _, binding := range stackBindings() {
			g.Expect(binding.Status).To(And(HaveField("ObservedGeneration", binding.Generation), HaveField("State", v1alpha1.StateReady)), binding.Name)
		}
		g.Expect(r.checkHub(true)).To(BeEmpty())
	}).Should(Succeed())
}

// unblock gives every pending approval, and removes the finalizers of deleted objects.
func (r *round) unblock() {
	for _, stack := range stacks() {
		if rollout := stack.Status.Rollout; rollout != nil && rollout.Phase == v1alpha1.RolloutAwaitingApproval {
			r.tryEdit(model.Edit{Action: model.Approve, Stack: client.ObjectKeyFromObject(&stack)})
		}
	}
	Expect(r.removeFinalizers()).To(Succeed())
}

// checkHub checks that deleted stacks are gone, and that nothing is left after the last of them.
func (r *round) checkHub(wantReady bool) []model.Violation {
	var waits []string
	live := stacks()
	for _, stack := range live {
		observed := stack.Status.ObservedGeneration == stack.Generation
		ready := observed && meta.IsStatusConditionTrue(stack.Status.Conditions, v1alpha1.ConditionReady)
		if !stack.DeletionTimestamp.IsZero() || wantReady && !ready {
			waits = append(waits, fmt.Sprintf("\n  %s: %s", stack.Name, stack.Status.Message))
		}
	}
	if len(waits) > 0 {
		return []model.Violation{{Type: stuck, Detail: strings.Join(waits, "")}}
	}
	if len(live) > 0 {
		return nil
	}
	var secrets, rendered corev1.SecretList
	Expect(fleet.Hub.Client.List(ctx, &rendered, renders)).To(Succeed())
	Expect(fleet.Hub.Client.List(ctx, &secrets, revisions)).To(Succeed())
	bound, asked, policies := len(stackBindings()), r.openQueries(), 0
	for _, cluster := range fleet.Clusters {
		var list admissionv1.ValidatingAdmissionPolicyList
		Expect(cluster.Client.List(ctx, &list)).To(Succeed())
		policies += len(list.Items)
	}
	if len(secrets.Items)+len(rendered.Items)+bound+asked+policies > 0 {
		left := fmt.Sprintf("%d revisions, %d renders, %d bindings, %d queries and %d admission policies", len(secrets.Items), len(rendered.Items), bound, asked, policies)
		return []model.Violation{{Type: model.Leaked, Detail: left}}
	}
	return nil
}

// cleanUp force-deletes whatever could affect the next round.
func (r *round) cleanUp() {
	fleet.killAll()
	remove := func(object client.Object) {
		Expect(client.IgnoreNotFound(fleet.Hub.Client.Patch(ctx, object, mergePatch(`{"metadata":{"finalizers":null}}`)))).To(Succeed())
		Expect(client.IgnoreNotFound(fleet.Hub.Client.Delete(ctx, object))).To(Succeed())
	}
	for _, stack := range stacks() {
		remove(&stack)
	}
	for _, binding := range stackBindings() {
		remove(&binding)
	}
	for _, stored := range []client.MatchingFields{revisions, renders} {
		Expect(fleet.Hub.Client.DeleteAllOf(ctx, &corev1.Secret{}, client.InNamespace(system), stored)).To(Succeed())
	}
	for _, cluster := range fleet.Clusters {
		Expect(cluster.Client.DeleteAllOf(ctx, &admissionv1.ValidatingAdmissionPolicyBinding{})).To(Succeed())
		Expect(cluster.Client.DeleteAllOf(ctx, &admissionv1.ValidatingAdmissionPolicy{})).To(Succeed())
		for _, namespace := range r.namespaces() {
			// A policy stays in force for a moment after it is deleted.
			Eventually(func() error {
				return cluster.Client.DeleteAllOf(ctx, &appsv1.Deployment{}, client.InNamespace(namespace))
			}).Should(Succeed())
		}
	}
}
