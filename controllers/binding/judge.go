package binding

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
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
	"fedstack.io/fedstack/internal/watch"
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
			p.unread = true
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
	bound, known, err := p.watchedBindings(ctx, key, need)
	if err != nil || !known {
		return propagate.Verdict{}, err
	}
	// A binding that was written for this very spec need not wait for the status to say so.
	reflected := !need.AllClusters && stack.DeletionTimestamp.IsZero() && bindings.Reflects(bound[p.cluster], stack)
	if cause := bindings.WhyUnscheduled(stack); cause != "" && (!reflected || stack.Status.ObservedGeneration == stack.Generation) {
		return unmet("%s", cause), nil
	}
	verdict, err := p.judgeBindings(ctx, stack, need, bound)
	version := stackVersion{uid: stack.UID, generation: stack.Generation, need: need}
	if err != nil || !verdict.Met || reflected || p.confirmed[version] {
		return verdict, err
	}
	// The watch may trail the status above, and show the stack ready at an earlier spec.
	if bound, err = p.bindingsInScope(ctx, p.fresh, key, need); err != nil {
		return propagate.Verdict{}, err
	}
	if verdict, err = p.judgeBindings(ctx, stack, need, bound); verdict.Met {
		p.confirm(version)
	}
	return verdict, err
}

// stackVersion is one spec of a stack, as some need sees it.
type stackVersion struct {
	uid        types.UID
	generation int64
	need       plan.Need
}

// confirm notes that a need has been met by a fresh read, which then need not be repeated.
func (t *task) confirm(version stackVersion) {
	if t.confirmed == nil || len(t.confirmed) > maxConfirmed {
		t.confirmed = map[stackVersion]bool{}
	}
	t.confirmed[version] = true
}

const maxConfirmed = 128

func (p pass) judgeBindings(ctx context.Context, stack *v1alpha1.FederatedStack, need plan.Need, bound map[string]*v1alpha1.StackBinding) (propagate.Verdict, error) {
	// After a rollback, the stack's spec says nothing of the revision that this need is from.
	bySpec := client.ObjectKeyFromObject(stack) != p.stack || !p.binding.Spec.RollingBack
	if bySpec && need.Member != "" && !slices.ContainsFunc(stack.Spec.Members, func(member v1alpha1.Member) bool { return member.Name == need.Member }) {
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

	behind := map[string]string{}
	for cluster, binding := range bound {
		if bindings.Places(binding, need.Member) && !bindings.Idle(binding, need.Member) {
			behind[cluster] = p.whyBehind(binding, need)
		}
	}
	// Skipping a cluster that the scheduler has only not got to yet would break the order.
	if bySpec && (need.AllClusters || len(behind) == 0) {
		due, err := p.clustersDue(ctx, stack, need)
		if err != nil {
			return propagate.Verdict{}, err
		}
		for _, cluster := range due {
			if _, placed := behind[cluster]; !placed && !bindings.Idle(bound[cluster], need.Member) {
				behind[cluster] = notYet(need)
			}
		}
	}
	return p.acrossScope(need, behind), nil
}

func notYet(need plan.Need) string {
	if need.Until == v1alpha1.LevelApplied {
		return "not applied"
	}
	return "not ready"
}

func (p pass) whyBehind(binding *v1alpha1.StackBinding, need plan.Need) string {
	if bindings.StackOf(binding) == p.stack {
		own, other := p.binding.Spec.Assignment, binding.Spec.Assignment
		// A cluster whose turn is still to come need not wait for one that is ahead of it.
		if other.Revision != own.Revision && (other.Number < own.Number || p.binding.Spec.RollingBack) {
			return notYet(need)
		}
	}
	if bindings.Reached(binding, need.Member, need.Until) {
		return ""
	}
	return notYet(need)
}

// watchedBindings follows the bindings that a need is judged by. They are not known while they load.
func (p pass) watchedBindings(ctx context.Context, stack types.NamespacedName, need plan.Need) (bound map[string]*v1alpha1.StackBinding, known bool, err error) {
	switch {
	case !need.AllClusters:
		p.subscriber.follow(topic{aspect: oneBinding, stack: stack, cluster: p.cluster})
	case !p.Sharded:
		p.subscriber.follow(topic{aspect: allBindings, stack: stack})
	default:
		objects, answer := p.hubWatcher.List(watch.Query{
			Resource: v1alpha1.GroupVersion.WithResource("stackbindings"), Namespace: stack.Namespace, Fields: bindings.StackField + "=" + fields.EscapeValue(stack.Name),
		})
		bound = make(map[string]*v1alpha1.StackBinding, len(objects))
		for _, object := range objects {
			binding := &v1alpha1.StackBinding{}
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, binding); err == nil && bindings.Genuine(binding) {
				bound[binding.Spec.Cluster] = binding
			}
		}
		return bound, answer.Known, answer.Err
	}
	bound, err = p.bindingsInScope(ctx, p.manager.GetCache(), stack, need)
	return bound, true, err
}

func (p pass) bindingsInScope(ctx context.Context, reader client.Reader, stack types.NamespacedName, need plan.Need) (map[string]*v1alpha1.StackBinding, error) {
	if need.AllClusters {
		return bindings.OfStack(ctx, reader, stack)
	}
	return bindings.InClusters(ctx, reader, stack, p.cluster)
}

// clustersDue returns the clusters, within a need's scope, that its target's placement selects.
func (p pass) clustersDue(ctx context.Context, stack *v1alpha1.FederatedStack, need plan.Need) ([]string, error) {
	p.subscriber.follow(topic{aspect: fleet})
	joined, err := hub.Clusters(ctx, p.client, p.Namespace)
	if err != nil {
		return nil, err
	}
	p.subscriber.follow(tenancyOf(stack.Namespace))
	tenant, err := hub.TenantOf(ctx, p.client, stack.Namespace, p.Namespace)
	if err != nil {
		return nil, err
	}
	clusters := slices.DeleteFunc(slices.Collect(maps.Values(joined)), func(cluster scheduler.Cluster) bool { return cluster.Draining || !tenant.Clusters.Matches(cluster) })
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
	federated, _, verdict := propagate.Find(need, p.hubWatcher, p.HubWatches.Catalog())
	if federated == nil {
		return verdict
	}
	codes, stale := kubefed.Propagation(federated)
	if stale != "" {
		return unmet("%s", stale)
	}
	if verdict := p.judgeVersion(federated); !verdict.Met {
		return verdict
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

// judgeVersion catches KubeFed stamping the results for one spec with the generation of the next.
func (p pass) judgeVersion(federated *unstructured.Unstructured) propagate.Verdict {
	kind, key := kubefed.VersionOf(federated)
	resource, err := p.HubWatches.Catalog().Find(kind)
	if served := err == nil; !served || !p.Observing {
		return met
	}
	switch answer := p.hubWatcher.GetNamed(resource, key); {
	case !answer.Known && answer.Err == nil:
		return propagate.Verdict{}
	case answer.Object != nil && !kubefed.Describes(answer.Object, federated):
		return unmet("generation %d is not yet propagated", federated.GetGeneration())
	}
	return met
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
