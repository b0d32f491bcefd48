package chaos

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/rollout"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/test/chartserver"
	"fedstack.io/fedstack/test/model"
)

var errImpossible = errors.New("the edit cannot be made now")

// tryEdit makes an edit and adds it to the history. It returns false if the edit cannot be made now.
func (r *round) tryEdit(edit model.Edit) bool {
	r.markSeen()
	edit.At = time.Now()
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return r.send(edit) })
	if errors.Is(err, errImpossible) || apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return false
	}
	Expect(err).NotTo(HaveOccurred(), edit.String())
	r.history.Edits = append(r.history.Edits, edit)
	return true
}

func (r *round) send(edit model.Edit) error {
	hub := fleet.Hub.Client
	stack := &v1alpha1.FederatedStack{ObjectMeta: metav1.ObjectMeta{Namespace: edit.Stack.Namespace, Name: edit.Stack.Name}}
	cluster := &kubefedv1.KubeFedCluster{ObjectMeta: metav1.ObjectMeta{Namespace: system, Name: edit.Cluster}}
	switch edit.Action {
	case model.Set:
		return r.set(stack, edit.Spec)
	case model.Delete:
		return client.IgnoreNotFound(hub.Delete(ctx, stack))
	case model.Approve:
		return steerRollout(stack, func(rollout *rollout.Rollout) (string, error) { return rollout.Approve("", 0) })
	case model.Undo:
		return steerRollout(stack, func(rollout *rollout.Rollout) (string, error) { return rollout.Undo(0) })
	case model.Suspend, model.Resume:
		on := edit.Action == model.Suspend
		if edit.Cluster != "" {
			return hub.Patch(ctx, cluster, mergePatch(`{"metadata":{"annotations":{%q:"%t"}}}`, v1alpha1.SuspendAnnotation, on))
		}
		return hub.Patch(ctx, stack, mergePatch(`{"spec":{"suspend":%t}}`, on))
	case model.Drain, model.Uncordon:
		value := map[model.Action]string{model.Drain: v1alpha1.MaintenanceDrain}[edit.Action]
		return hubclient.PatchAnnotation(ctx, hub, cluster, v1alpha1.MaintenanceAnnotation, value)
	case model.RemoveSource, model.RestoreSource:
		source := r.sources[edit.Object].DeepCopy()
		if source == nil {
			return errImpossible
		}
		if edit.Action == model.RemoveSource {
			return hub.Delete(ctx, source)
		}
		return client.IgnoreAlreadyExists(hub.Create(ctx, source))
	case model.Unjoin:
		Expect(hub.Get(ctx, client.ObjectKeyFromObject(cluster), cluster)).To(Succeed())
		r.unjoined[cluster.Name] = cluster
		return hub.Delete(ctx, cluster)
	case model.Rejoin:
		old := r.unjoined[cluster.Name]
		cluster.Labels, cluster.Annotations, cluster.Spec = old.Labels, old.Annotations, old.Spec
		return hub.Create(ctx, cluster)
	case model.Plant:
		return r.createByHand(edit)
	case model.Destroy:
		return r.deleteByHand(edit)
	case model.Release:
		return r.removeFinalizers()
	case model.Rerender:
		return requestRender(edit.Stack)
	case model.DeleteBinding:
		for _, binding := range stackBindings() {
			if bindings.StackOf(&binding) == edit.Stack && binding.Spec.Cluster == edit.Cluster {
				return hub.Delete(ctx, &binding)
			}
		}
		return errImpossible
	case model.StopRegistry:
		fleet.registry.Fail(chartserver.Failure{Status: http.StatusServiceUnavailable})
		return nil
	case model.StartRegistry:
		fleet.registry.Recover()
		return nil
	case model.Rest:
		return nil
	}
	return fmt.Errorf("no such action: %s", edit.Action)
}

// requestRender runs fedstackctl retry --render, which fails if no cluster has a chart of the stack.
func requestRender(stack model.Stack) error {
	if _, err := fleet.Run(ctx, "", "fedstackctl", "retry", stack.Name, "--namespace", stack.Namespace, "--render"); err != nil {
		return errors.Join(errImpossible, err)
	}
	return nil
}

func mergePatch(format string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
}

// getStack returns nil if the stack does not exist.
func getStack(id model.Stack) *v1alpha1.FederatedStack {
	stack := &v1alpha1.FederatedStack{}
	err := fleet.Hub.Client.Get(ctx, id, stack)
	if apierrors.IsNotFound(err) {
		return nil
	}
	Expect(err).NotTo(HaveOccurred())
	return stack
}

func (r *round) set(stack *v1alpha1.FederatedStack, spec model.Spec) error {
	live := getStack(client.ObjectKeyFromObject(stack))
	if live != nil && !live.DeletionTimestamp.IsZero() {
		return errImpossible
	}
	for id, source := range spec.Sources(stack.Namespace) {
		if r.sources[id] == nil {
			r.sources[id] = source
			Expect(fleet.Hub.Client.Create(ctx, source.DeepCopy())).To(Succeed())
		}
	}
	stack.Spec = spec.API(fleet.registry.URL(model.ChartName))
	if live == nil {
		return fleet.Hub.Client.Create(ctx, stack)
	}
	stack.Spec.Suspend = live.Spec.Suspend
	live.Spec = stack.Spec
	return fleet.Hub.Client.Update(ctx, live)
}

// steerRollout does what fedstackctl rollout does, without the time that it takes to start a program.
func steerRollout(stack *v1alpha1.FederatedStack, act func(*rollout.Rollout) (string, error)) error {
	if err := fleet.Hub.Client.Get(ctx, client.ObjectKeyFromObject(stack), stack); err != nil {
		return err
	}
	rollout := rollout.Of(stack)
	if _, err := act(rollout); err != nil {
		return errors.Join(errImpossible, err)
	}
	metav1.SetMetaDataAnnotation(&stack.ObjectMeta, v1alpha1.RolloutAnnotation, bindings.EncodeRollout(rollout.State))
	return fleet.Hub.Client.Update(ctx, stack)
}

// writeByHand writes to a cluster and records the write, because the audit log leaves out the administrator's requests.
func (r *round) writeByHand(verb model.Verb, cluster string, object *unstructured.Unstructured, write func(client.Client) error) error {
	at := time.Now()
	err := write(fleet.cluster(cluster).Client)
	if err == nil {
		id := model.Object{Kind: model.Kind(object.GetKind()), Namespace: object.GetNamespace(), Name: object.GetName()}
		state := model.State{Cluster: cluster, Object: id, UID: string(object.GetUID())}
		r.history.Writes = append(r.history.Writes, model.Write{At: at, Verb: verb, ByHand: true, State: state})
	}
	return err
}

func (r *round) createByHand(edit model.Edit) error {
	object := model.Member{Object: edit.Object}.Manifest()
	return r.writeByHand(model.Created, edit.Cluster, object, func(c client.Client) error { return c.Create(ctx, object) })
}

func (r *round) deleteByHand(edit model.Edit) error {
	object := model.Member{Object: edit.Object}.Manifest()
	key := client.ObjectKey{Namespace: edit.Object.Namespace, Name: edit.Object.Name}
	if err := fleet.cluster(edit.Cluster).Client.Get(ctx, key, object); err != nil {
		return err
	}
	// The precondition keeps the history in the order in which the writes took effect.
	err := r.writeByHand(model.Deleted, edit.Cluster, object, func(c client.Client) error {
		return c.Delete(ctx, object, client.Preconditions{ResourceVersion: new(object.GetResourceVersion())})
	})
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		// The protection policy refused the delete.
		return errImpossible
	}
	return err
}

func (r *round) removeFinalizers() error {
	for _, cluster := range fleet.Clusters {
		for _, object := range r.list(cluster, configMaps) {
			if object.GetDeletionTimestamp() == nil || !slices.Contains(object.GetFinalizers(), model.Finalizer) {
				continue
			}
			if err := r.writeByHand(model.Released, cluster.Name, &object, func(c client.Client) error {
				return c.Patch(ctx, &object, mergePatch(`{"metadata":{"finalizers":null}}`))
			}); err != nil {
				return err
			}
		}
	}
	return nil
}
