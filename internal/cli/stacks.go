package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/view/stackstatus"
)

// stackKey validates a stack's name from the command line, and adds the namespace.
func (g *globals) stackKey(name string) (client.ObjectKey, error) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return client.ObjectKey{}, fmt.Errorf("%q is not a valid stack name: use only lowercase letters, digits, dashes and dots", name)
	}
	return client.ObjectKey{Namespace: g.namespace(), Name: name}, nil
}

// loadStack connects to the hub, and reads the stack that the command line names.
func (g *globals) loadStack(ctx context.Context, name string) (*v1alpha1.FederatedStack, client.WithWatch, error) {
	key, err := g.stackKey(name)
	if err != nil {
		return nil, nil, err
	}
	hub, _, err := g.hub()
	if err != nil {
		return nil, nil, err
	}
	stack, err := getStack(ctx, hub, key)
	return stack, hub, err
}

// updateStack reads a stack, lets mutate change it, and patches it. On a conflict it starts over.
func (g *globals) updateStack(ctx context.Context, name string, mutate func(*v1alpha1.FederatedStack) error) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		stack, hub, err := g.loadStack(ctx, name)
		if err != nil {
			return err
		}
		changed := stack.DeepCopy()
		if err := mutate(changed); err != nil {
			return err
		}
		if err := hubclient.PatchWithLock(ctx, hub, stack, func() { *stack = *changed }); err != nil {
			return fmt.Errorf("updating stack %s: %w", name, err)
		}
		return nil
	})
}

func getStack(ctx context.Context, hub client.Reader, key client.ObjectKey) (*v1alpha1.FederatedStack, error) {
	stack := &v1alpha1.FederatedStack{}
	err := hub.Get(ctx, key, stack)
	switch {
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("there is no stack %s in namespace %s: list the stacks with kubectl get federatedstacks -A", key.Name, key.Namespace)
	case meta.IsNoMatchError(err):
		return nil, fmt.Errorf("cannot read stack %s, because FedStack is not installed in this cluster: point --context at the hub", key)
	case err != nil:
		return nil, fmt.Errorf("reading stack %s: %w", key, err)
	}
	return stack, nil
}

func getWithBindings(ctx context.Context, hub client.Reader, key client.ObjectKey) (stackstatus.Stack, error) {
	stack, err := getStack(ctx, hub, key)
	if err != nil {
		return stackstatus.Stack{}, err
	}
	bindings, err := hubclient.ListBindings(ctx, hub, key)
	return stackstatus.Stack{FederatedStack: stack, Bindings: bindings}, err
}

// getReport reads a stack and the stacks that it waits for, and reports on one cluster, or on all if onlyCluster is empty.
func getReport(ctx context.Context, hub client.Reader, key client.ObjectKey, onlyCluster string) (stackstatus.Report, error) {
	get := func(key client.ObjectKey) (stackstatus.Stack, error) { return getWithBindings(ctx, hub, key) }
	stack, err := get(key)
	if err != nil {
		return stackstatus.Report{}, err
	}
	return stackstatus.NewReport(stack, onlyCluster, get), nil
}

const errStackInAllNamespaces = "a stack cannot be named together with --all-namespaces: give its namespace with -n"

func addAllNamespacesFlag(command *cobra.Command, allNamespaces *bool) {
	command.Flags().BoolVarP(allNamespaces, "all-namespaces", "A", false, "Cover all namespaces of the hub.")
}

// listedNamespace returns the namespace to list, which is empty for all of them.
func (g *globals) listedNamespace(allNamespaces bool) string {
	if allNamespaces {
		return metav1.NamespaceAll
	}
	return g.namespace()
}
