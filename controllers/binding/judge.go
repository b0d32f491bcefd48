package binding

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/bindings"
	"fedstack.io/fedstack/internal/hub"
	"fedstack.io/fedstack/internal/kinds"
	"fedstack.io/fedstack/internal/kubefed"
	"fedstack.io/fedstack/internal/plan"
	"fedstack.io/fedstack/internal/propagate"
	"fedstack.io/fedstack/internal/text"
	"fedstack.io/fedstack/scheduler"
)

var met = propagate.Verdict{Met: true}

func unmet(format string, args ...any) propagate.Verdict {
	return propagate.Verdict{Cause: fmt.Sprintf(format, args...)}
}

// judgeOnHub judges inKubefedCluster needs. A cause says little about another stack: each word
// that changed there would be a status write here, and that stack may be another tenant's.
func (p pass) judgeOnHub(ctx context.Context, catalog *kinds.Catalog) func(plan.Need, func(plan.Need) propagate.Verdict) propagate.Verdict {
	return func(need plan.Need, inCluster func(plan.Need) propagate.Verdict) propagate.Verdict {
		key, isStack := need.Stack()
		if !isStack {
			return p.judgeFederated(need, catalog, inCluster)
		}
		verdict, err := p.judgeStack(ctx, key, need)
		if err != nil {
			return unmet("cannot be read: %v", err)
		}
		return verdict
	}
}

func (p pass) judgeStack(ctx context.Context, key types.NamespacedName, need plan.Need) (propagate.Verdict, error) {
	p.subscriber.follow(topic{aspect: stackSpec, stack: key})
	if need.ReadyWhen != nil {
		p.subscriber.follow(topic{aspect: wholeStack, stack: key})
	}
	stack := &v1alpha1.FederatedStack{}
	if err := p.client.Get(ctx, key, stack, peek...); err != nil {
		return unmet("not found"), client.IgnoreNotFound(err)
	}
	if cause := whyUnscheduled(stack); cause != "" {
		return unmet("%s", cause), nil
	}
	if need.Member != "" && !slices.ContainsFunc(stack.Spec.Members, func(member v1alpha1.Member) bool { return member.Name == need.Member }) {
		return unmet("the stack has no such member"), nil
	}
	if need.ReadyWhen != nil {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(stack)
		if err != nil {
			return propagate.Verdict{}, err
		}
		if verdict := judgeExpression(need, &unstructured.Unstructured{Object: content}); !verdict.Met {
			return verdict, nil
		}
	}

	// These reads wait for the stack controller's writes, so they are no older than the status above.
	bound, err := p.bindingsInScope(ctx, key, need)
	if err != nil {
		return propagate.Verdict{}, err
	}
	behind := map[string]string{}
	for cluster, binding := range bound {
		if bindings.Places(binding, need.Member) {
			behind[cluster] = whyBehind(binding, need)
		}
	}
	// Skipping a cluster that the scheduler has only not got to yet would break the order.
	if need.AllClusters || len(behind) == 0 {
		due, err := p.clustersDue(ctx, stack, need)
		if err != nil {
			return propagate.Verdict{}, err
		}
		for _, cluster := range due {
			if _, placed := behind[cluster]; !placed {
				behind[cluster] = notYet(need)
			}
		}
	}
	return p.acrossScope(need, behind), nil
}

// whyUnscheduled is empty when the stack's bindings reflect its latest spec.
func whyUnscheduled(stack *v1alpha1.FederatedStack) string {
	ready := meta.FindStatusCondition(stack.Status.Conditions, v1alpha1.ConditionReady)
	switch {
	case !stack.DeletionTimestamp.IsZero():
		return "is being deleted"
	case stack.Status.ObservedGeneration != stack.Generation || ready == nil || ready.Reason == v1alpha1.ReasonHubError:
		return "not yet scheduled"
	case ready.Reason == v1alpha1.ReasonInvalidSpec:
		return "its spec is invalid"
	}
	return ""
}

func notYet(need plan.Need) string {
	if need.Until == v1alpha1.LevelApplied {
		return "not applied"
	}
	return "not ready"
}

func whyBehind(binding *v1alpha1.StackBinding, need plan.Need) string {
	if bindings.Reached(binding, need.Member, need.Until) {
		return ""
	}
	return notYet(need)
}

func (p pass) bindingsInScope(ctx context.Context, stack types.NamespacedName, need plan.Need) (map[string]*v1alpha1.StackBinding, error) {
	if need.AllClusters {
		p.subscriber.follow(topic{aspect: allBindings, stack: stack})
		return bindings.OfStack(ctx, p.client, stack)
	}
	p.subscriber.follow(topic{aspect: oneBinding, stack: stack, cluster: p.cluster})
	binding := &v1alpha1.StackBinding{}
	err := p.client.Get(ctx, bindings.Key(stack, p.cluster), binding, client.UnsafeDisableDeepCopy)
	if apierrors.IsNotFound(err) {
		return map[string]*v1alpha1.StackBinding{}, nil
	}
	return map[string]*v1alpha1.StackBinding{p.cluster: binding}, err
}

// clustersDue returns the clusters, within a need's scope, that its target's placement selects.
func (p pass) clustersDue(ctx context.Context, stack *v1alpha1.FederatedStack, need plan.Need) ([]string, error) {
	p.subscriber.follow(topic{aspect: fleet})
	clusters, err := hub.Clusters(ctx, p.client, p.namespace)
	if err != nil {
		return nil, err
	}
	p.subscriber.follow(tenancyOf(stack.Namespace))
	tenant, err := hub.TenantOf(ctx, p.client, stack.Namespace, p.namespace)
	if err != nil {
		return nil, err
	}
	clusters = slices.DeleteFunc(clusters, func(cluster scheduler.Cluster) bool { return cluster.Draining || !tenant.Clusters.Matches(cluster) })
	placements := []*v1alpha1.Placement{stack.Spec.Placement}
	for _, member := range stack.Spec.Members {
		if member.Name == need.Member && member.Placement != nil {
			placements = append(placements, member.Placement)
		}
	}
	for _, placement := range placements {
		matcher, err := scheduler.ByPlacement(placement)
		if err != nil {
			return nil, err
		}
		clusters = slices.DeleteFunc(clusters, func(cluster scheduler.Cluster) bool { return !matcher.Matches(cluster) })
	}
	var due []string
	for _, cluster := range clusters {
		if need.AllClusters || cluster.Name == p.cluster {
			due = append(due, cluster.Name)
		}
	}
	return due, nil
}

// acrossScope judges a need by why its target is behind in each cluster that it is placed in. The
// cause is empty where it is not behind.
func (p pass) acrossScope(need plan.Need, behind map[string]string) propagate.Verdict {
	if !need.AllClusters {
		cause, placed := behind[p.cluster]
		if !placed {
			return propagate.Verdict{Met: need.Optional, Cause: "not placed in this cluster"}
		}
		return propagate.Verdict{Met: cause == "", Cause: cause}
	}
	if len(behind) == 0 {
		return propagate.Verdict{Met: need.Optional, Cause: "not placed in any cluster"}
	}
	late := slices.DeleteFunc(slices.Sorted(maps.Keys(behind)), func(cluster string) bool { return behind[cluster] == "" })
	if len(late) > 0 {
		return unmet("%s in %s", notYet(need), text.List(late))
	}
	return met
}

func (p pass) judgeFederated(need plan.Need, catalog *kinds.Catalog, inCluster func(plan.Need) propagate.Verdict) propagate.Verdict {
	federated, _, verdict := propagate.Find(need, p.hubWatcher, p.hubWatches.Catalog())
	if federated == nil {
		return verdict
	}
	codes, stale := kubefed.Propagation(federated)
	if stale != "" {
		return unmet("%s", stale)
	}
	if verdict := judgeExpression(need, federated); !verdict.Met {
		return verdict
	}
	verdict = p.acrossScope(need, codes)
	if _, placed := codes[p.cluster]; !verdict.Met || !placed || need.Until != v1alpha1.LevelReady {
		return verdict
	}
	target := kubefed.Target(federated, catalog)
	target.Until, target.Discreet = v1alpha1.LevelReady, need.Discreet
	return inCluster(target)
}

func judgeExpression(need plan.Need, object *unstructured.Unstructured) propagate.Verdict {
	if need.ReadyWhen == nil {
		return met
	}
	holds, err := need.ReadyWhen.Holds(object)
	if err != nil {
		return propagate.Verdict{Cause: "readyWhen: " + err.Error(), Permanent: true}
	}
	return propagate.Verdict{Met: holds, Cause: "does not meet readyWhen: " + need.ReadyWhen.String()}
}
