package join

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/kubefed"
	"fedstack.io/fedstack/internal/util/text"
)

const hubPollInterval = 250 * time.Millisecond

// cleanUp asks the controller to remove every stack and federated object from the cluster, and waits until it has.
// Only the controller can remove them in dependency order.
func (m *Membership) cleanUp(ctx context.Context, timeout time.Duration) error {
	if !m.isJoined() {
		return fmt.Errorf("cluster %s is not joined, so the hub cannot clean it up: join it again, or leave out --cleanup", m.ClusterName)
	}
	if !m.DryRun {
		if err := hubclient.SetTrueAnnotation(ctx, m.Hub, m.kubeFedCluster, v1alpha1.DrainAnnotation); err != nil {
			return fmt.Errorf("marking cluster %s for cleanup: %w", m.ClusterName, err)
		}
	}
	var remaining []string
	announced := sets.New[types.NamespacedName]()
	err := wait.PollUntilContextTimeout(ctx, hubPollInterval, timeout, true, func(ctx context.Context) (bool, error) {
		stacks, err := m.remainingStacks(ctx, announced)
		if err != nil {
			return false, err
		}
		federated, err := m.remainingFederatedObjects(ctx)
		remaining = slices.Concat(stacks, federated)
		return len(remaining) == 0 || m.DryRun, err
	})
	if err == nil {
		return nil
	}
	if len(remaining) > 0 {
		err = fmt.Errorf("it still has %s: %w", text.List(remaining), err)
	}
	return fmt.Errorf("cluster %s is not cleaned up: %w. Check that the controller is running. "+
		"Then run unjoin --cleanup again to keep waiting, or run join to bring the stacks back", m.ClusterName, err)
}

// remainingStacks describes the stacks that still have a binding for the cluster. It prints a line for each that is not
// in announced yet, and adds it.
func (m *Membership) remainingStacks(ctx context.Context, announced sets.Set[types.NamespacedName]) ([]string, error) {
	var list v1alpha1.StackBindingList
	if err := m.Hub.List(ctx, &list, client.MatchingFields{hubclient.BindingClusterField: m.ClusterName}); err != nil {
		return nil, err
	}
	var remaining []string
	for i := range list.Items {
		binding := &list.Items[i]
		stack := bindings.StackOf(binding)
		remaining = append(remaining, fmt.Sprintf("%s (%s)", stack, binding.Status.Message))
		if !announced.Has(stack) {
			announced.Insert(stack)
			m.printProgress(m.ClusterName, "removing stack "+stack.String())
		}
	}
	return remaining, nil
}

func (m *Membership) remainingFederatedObjects(ctx context.Context) ([]string, error) {
	objects, err := kubefed.Objects(ctx, m.Hub, m.SystemNamespace, metav1.NamespaceAll)
	if err != nil {
		return nil, err
	}
	var remaining []string
	for _, object := range objects {
		if kubefed.ClustersInStatus(object.Unstructured).Has(m.ClusterName) {
			remaining = append(remaining, object.Owner().String())
		}
	}
	return remaining, nil
}
