package footprint

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/internal/agent"
	"fedstack.io/fedstack/internal/util/tree"
)

// Whoever cannot reach a cluster asks the controller to call Uninstall, with an annotation on the KubeFedCluster.
const (
	UninstallAnnotation = "fedstack.io/uninstall"
	// UninstallRequested is the value that asks. The controller replaces it with UninstallDone, or with an error message.
	UninstallRequested = "requested"
	UninstallDone      = "done"
)

// Uninstall removes the whole footprint, with the hub's own credential. That cannot delete its objects one by one,
// since each of them is needed for the next request. So it leaves them to the cluster's garbage collector.
func (f Footprint) Uninstall(ctx context.Context, cluster client.Client) error {
	if err := f.Release(ctx, cluster, false, func(client.Object, string) {}); err != nil {
		return err
	}
	for _, group := range f.ownedGroups() {
		if err := deleteTogether(ctx, cluster, group[0], group[1:]); err != nil {
			return fmt.Errorf("deleting %s: %w", group[0].GetName(), err)
		}
	}
	return nil
}

// ownedGroups divides the footprint into groups whose first object can own the rest. That with the ServiceAccount is last.
func (f Footprint) ownedGroups() (groups [][]client.Object) {
	objectsOf := func(lists ...[]Desired) (objects []client.Object) {
		for _, desired := range slices.Concat(lists...) {
			objects = append(objects, desired.Object)
		}
		return objects
	}
	access, secret, deployment := f.Access(), []Desired{f.AgentSecret(agent.Settings{})}, []Desired{f.AgentDeployment("")}
	account, rbac := access[:1], access[1:]
	if !f.IsNamespaceScoped() {
		return [][]client.Object{objectsOf(rbac, account, secret, deployment)}
	}
	// An owner must be in the same namespace, and the first RoleBinding is in that of the ServiceAccount.
	for _, binding := range rbac[1:] {
		groups = append(groups, []client.Object{binding.Object})
	}
	return append(groups, objectsOf(secret, f.AgentRBAC()), objectsOf(account, rbac[:1], deployment))
}

func deleteTogether(ctx context.Context, cluster client.Client, owner client.Object, dependents []client.Object) error {
	if err := cluster.Get(ctx, client.ObjectKeyFromObject(owner), owner); err != nil {
		return client.IgnoreNotFound(err)
	}
	kind, err := cluster.GroupVersionKindFor(owner)
	if err != nil {
		return err
	}
	reference := metav1.OwnerReference{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Name: owner.GetName(), UID: owner.GetUID()}
	patch, err := json.Marshal(tree.Map{"metadata": tree.Map{"ownerReferences": []metav1.OwnerReference{reference}}})
	if err != nil {
		return err
	}
	for _, dependent := range dependents {
		if err := cluster.Patch(ctx, dependent, client.RawPatch(types.MergePatchType, patch)); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return client.IgnoreNotFound(cluster.Delete(ctx, owner, client.PropagationPolicy(metav1.DeletePropagationBackground)))
}
