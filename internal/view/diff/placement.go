package diff

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/kubefed/pkg/apis/core/common"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/connection"
	"fedstack.io/fedstack/internal/cluster/syncer"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/inputs"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/core/renders"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/hub/predict"
	"fedstack.io/fedstack/internal/hub/revisionstore"
	"fedstack.io/fedstack/internal/hub/tenancy"
)

// placement is a stack on the hub in one cluster, which may be unreachable.
type placement struct {
	hub    Hub
	record *kubefedv1.KubeFedCluster
	// binding is a copy that source reads. It may be changed, and gets the renders and values that source resolves.
	binding *v1alpha1.StackBinding
	source  predictedSource
	// connection is nil if the cluster cannot be reached. Plans are then rendered with offlineAccess.
	connection    *connection.Connection
	offlineAccess plan.Access
}

// withPlacement calls use once, whether or not the cluster answers.
func (h Hub) withPlacement(ctx context.Context, stack *v1alpha1.FederatedStack, cluster string, use func(context.Context, placement) error) error {
	p, err := h.readPlacement(ctx, stack, cluster)
	if err != nil {
		return err
	}
	isOffline := func(condition kubefedv1.ClusterCondition) bool {
		return condition.Type == common.ClusterOffline && condition.Status == corev1.ConditionTrue
	}
	// Otherwise each question about such a cluster would wait for a timeout.
	if !slices.ContainsFunc(p.record.Status.Conditions, isOffline) {
		err = h.withCluster(ctx, cluster, func(ctx context.Context, connected *connection.Connection) error {
			p.connection = connected
			return use(ctx, p)
		})
	}
	if p.connection == nil {
		return use(ctx, p)
	}
	return err
}

func (h Hub) readPlacement(ctx context.Context, stack *v1alpha1.FederatedStack, cluster string) (placement, error) {
	record, err := h.joinedCluster(ctx, cluster)
	if err != nil {
		return placement{}, err
	}
	tenant, tenantErr := tenancy.Get(ctx, h, stack.Namespace, h.Namespace)
	binding, bindingErr := h.BindingOf(ctx, stack, cluster)
	if err := cmp.Or(tenantErr, bindingErr); err != nil {
		return placement{}, err
	}
	if !tenant.Clusters.Matches(hubclient.ClusterOf(record)) {
		return placement{}, errors.New(tenant.DeniedMessage)
	}
	store, target := revisionstore.NewReader(h, h.Namespace), connection.TargetOf(record, nil)
	live := predict.Result{Bindings: map[string]*v1alpha1.StackBinding{cluster: binding}, Open: store.Opener(ctx, client.ObjectKeyFromObject(stack))}
	return placement{
		hub: h, record: record, binding: binding, source: newPredictedSource(h, store, stack, live),
		// Without a key, the hash of a Secret would confirm a guess at its content.
		offlineAccess: plan.Access{Confined: !tenant.ClusterAccess, Namespaces: target.Namespaces, ClusterUID: cmp.Or(string(target.ID), rand.Text())},
	}, nil
}

// plan returns the plan of the binding as it is now. If the cluster can be reached, missing renders and values are
// resolved first.
func (p placement) plan(ctx context.Context) (*plan.Plan, error) {
	if p.connection != nil {
		return syncer.PlanOf(ctx, p.connection, syncKey(p.source.stack, p.record.Name), p.source)
	}
	stack, revisions := bindings.StackOf(p.binding), p.source.revisions
	current, previous, _, err := bindings.OpenRevisions(p.binding, revisions.predicted.Open)
	if err != nil {
		return nil, err
	}
	opened, rendersErr := renders.Open(p.binding, current, revisions.RenderOpener(ctx, stack))
	values, valuesErr := inputs.Open(p.binding, func(hash string) (*plan.Value, error) { return revisions.OpenValue(ctx, stack, hash) })
	if err := cmp.Or(rendersErr, valuesErr); err != nil {
		return nil, err
	}
	return plan.RenderOffline(plan.RenderInput{
		Stack: stack, Cluster: p.record.Name, Access: p.offlineAccess,
		Current: current, Previous: previous, Renders: opened.ChartRenders, Values: values.Sets,
	}), nil
}

func notPlaced(cluster string) error {
	return fmt.Errorf("the stack is not placed in cluster %s, which gets nothing from it", cluster)
}
