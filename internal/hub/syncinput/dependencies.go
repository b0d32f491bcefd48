package syncinput

import (
	"context"
	"errors"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/apply"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/dependency"
	"fedstack.io/fedstack/internal/core/expr"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/kube/watch"
	"fedstack.io/fedstack/scheduler"
)

// Evaluate implements syncer.Dependencies.
func (s *Sync) Evaluate(ctx context.Context, on plan.Dependency, inCluster apply.Evaluator, budget *apply.CELBudget) decide.DependencyStatus {
	if on.Input != nil {
		return s.withRoot(ctx, on, s.evaluateInput(ctx, on))
	}
	key, isStack := on.Stack()
	if !isStack {
		return s.evaluateFederated(ctx, on, inCluster, budget)
	}
	status, err := s.evaluateStack(ctx, key, on, budget)
	if err != nil {
		s.request.RetryAfter(pollInterval)
		return decide.DependencyStatus{Message: "cannot be read: " + err.Error()}
	}
	return s.withRoot(ctx, on, status)
}

func (s *Sync) evaluateStack(ctx context.Context, key types.NamespacedName, on plan.Dependency, budget *apply.CELBudget) (decide.DependencyStatus, error) {
	if on.ReadyWhen != nil {
		s.track(reference{part: wholeStack, stack: key})
	}
	stack, err := s.TrackStack(ctx, key)
	if stack == nil {
		return decide.DependencyStatus{Message: "not found"}, err
	}
	stackBindings, loaded, err := s.trackBindings(ctx, key, on.AllClusters)
	if err != nil || !loaded {
		return decide.DependencyStatus{}, err
	}
	target := dependency.Target{FederatedStack: stack, Bindings: stackBindings, Open: opener(ctx, s.options.Revisions, key)}
	status, err := dependency.DependentOf(s.request.Cluster, s.binding, s.stack).Evaluate(on, target, s.clusterLister(ctx, key.Namespace))
	switch {
	case err != nil:
		return status, err
	case !status.Met && (on.AllClusters || !target.Selects(on.Member, s.cluster)):
		// A cycle that no single cluster's plans show must have an edge of this kind.
		if cycle := s.findCycle(ctx, on); cycle != "" {
			return decide.DependencyStatus{Message: cycle, Permanent: true}, nil
		}
	case status.Met && on.ReadyWhen != nil:
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(stack)
		if err != nil {
			return status, err
		}
		content["kind"] = v1alpha1.StackKind
		outdated := status.Outdated
		status = evaluateReadyWhen(on, &unstructured.Unstructured{Object: content}, budget)
		status.Outdated = outdated
	}
	return status, nil
}

// findCycle describes a cycle through a dependency, or returns "". It follows the stacks' specs, and so finds none
// for a binding that is not at its stack's latest spec.
func (s *Sync) findCycle(ctx context.Context, on plan.Dependency) string {
	if s.binding == nil {
		return ""
	}
	if !bindings.ScheduledFor(s.binding, s.stack) && s.binding.Spec.Assignment.Revision != dependency.LatestRevision(s.stack) {
		return ""
	}
	own := s.request.Owner.NamespacedName
	mayAffect := func(from, to string) bool { return plan.MayAffect(from, s.isConfined(ctx, from) != plan.No, to) }
	return dependency.Cycle(own, on, func(key types.NamespacedName) *v1alpha1.FederatedStack {
		if !mayAffect(own.Namespace, key.Namespace) || !mayAffect(key.Namespace, own.Namespace) {
			return nil
		}
		stack, _ := s.TrackStack(ctx, key) // The cache fails only as it stops.
		if stack == nil || bindings.IsFrozen(stack) {
			return nil
		}
		return stack
	})
}

// trackBindings returns a stack's binding to this cluster, or to all, by cluster.
func (s *Sync) trackBindings(ctx context.Context, stack types.NamespacedName, all bool) (byCluster map[string]*v1alpha1.StackBinding, loaded bool, err error) {
	switch {
	case !all:
		s.track(reference{part: oneBinding, stack: stack, name: s.request.Cluster})
		byCluster, err = hubclient.GetBindings(ctx, s.options.Cache, stack, s.request.Cluster)
	case s.options.Sharded:
		return s.watchBindings(stack, "")
	default:
		s.track(reference{part: allBindings, stack: stack})
		byCluster, err = hubclient.ListBindings(ctx, s.options.Cache, stack)
	}
	return byCluster, true, err
}

// watchBindings is for a shard, whose cache lacks the bindings to other shards' clusters. The empty name stands
// for all clusters.
func (s *Sync) watchBindings(stack types.NamespacedName, cluster string) (byCluster map[string]*v1alpha1.StackBinding, loaded bool, err error) {
	selector := hubclient.BindingStackField + "=" + fields.EscapeValue(stack.Name)
	if cluster != "" {
		selector += "," + hubclient.BindingClusterField + "=" + fields.EscapeValue(cluster)
	}
	objects, result := s.hubWatcher().List(watch.Query{
		Resource:  v1alpha1.GroupVersion.WithResource("stackbindings"),
		Namespace: stack.Namespace,
		Fields:    selector,
	})
	byCluster = make(map[string]*v1alpha1.StackBinding, len(objects))
	for _, object := range objects {
		if binding := s.reader.typedBinding(object); binding != nil && bindings.HasCanonicalName(binding) {
			byCluster[binding.Spec.Cluster] = binding
		}
	}
	return byCluster, result.Known, result.Err
}

// typedBinding returns nil for an object that is no binding. All of a shard's clusters may read the same bindings.
func (r *Reader) typedBinding(object *unstructured.Unstructured) *v1alpha1.StackBinding {
	version := string(object.GetUID()) + " " + object.GetResourceVersion()
	binding := r.converted.Get(version)
	if binding == nil {
		binding = &v1alpha1.StackBinding{}
		if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, binding) != nil {
			return nil
		}
		r.converted.Add(version, binding)
	}
	return binding
}

// clusterLister lists the clusters that a namespace may use. The only single cluster that it is asked for is the sync's.
func (s *Sync) clusterLister(ctx context.Context, namespace string) dependency.ClusterLister {
	return func(only string) (map[string]scheduler.Cluster, error) {
		tenant, err := s.trackTenant(ctx, namespace)
		clusters := map[string]scheduler.Cluster{only: s.cluster}
		if err == nil && only == "" {
			s.track(reference{part: allClusters})
			clusters, err = hubclient.ListClusters(ctx, s.options.Client, s.options.Namespace)
		}
		maps.DeleteFunc(clusters, func(_ string, cluster scheduler.Cluster) bool { return !tenant.Clusters.Matches(cluster) })
		return clusters, err
	}
}

func evaluateReadyWhen(on plan.Dependency, object *unstructured.Unstructured, budget *apply.CELBudget) decide.DependencyStatus {
	if on.ReadyWhen == nil {
		return decide.DependencyStatus{Met: true}
	}
	isTrue, err := budget.IsTrue(on.ReadyWhen, object)
	if err != nil {
		return decide.DependencyStatus{Message: "readyWhen: " + err.Error(), Permanent: !errors.Is(err, expr.ErrDeferred)}
	}
	return decide.DependencyStatus{Met: isTrue, Message: "does not meet readyWhen: " + on.ReadyWhen.String()}
}
