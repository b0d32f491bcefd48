package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/apicatalog"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/scheduler"
)

// DividedWorkload is a workload whose replicas are divided among clusters.
type DividedWorkload struct {
	// Key is the workload's ID.Key, which identifies it in shares and in statuses.
	Key string
	// Node is nil in a cluster that has no share.
	Node  *Node
	Scale apicatalog.Scale
	// Dependencies are the external dependencies that must be met before this cluster can take a share: those of
	// the workload and of the members that follow it.
	Dependencies []Dependency
	// DeniedMessage is set if the workload could not run in this cluster even then, and says why.
	DeniedMessage string
}

var scalableBuiltInKinds = []string{"Deployment", "StatefulSet", "ReplicaSet", "ReplicationController"}

// workloadIndex returns the index of the member's only object or only workload, and -1 if there is no such object.
func (m *compiledMember) workloadIndex() int {
	if len(m.contents) == 1 {
		return 0
	}
	found := -1
	for i, content := range m.contents {
		kind := IDOf(content.Object).GroupKind.String()
		if kind == "Deployment.apps" || kind == "StatefulSet.apps" || tree.Object(content.Object.Object, "spec")["replicas"] != nil {
			if found >= 0 {
				return -1
			}
			found = i
		}
	}
	return found
}

func (m *compiledMember) validateReplicas(replicas *v1alpha1.Replicas) error {
	if replicas == nil || len(m.contents) == 0 {
		return nil
	}
	index := m.workloadIndex()
	if index < 0 {
		return errors.New("replicas: the member must have exactly one workload")
	}
	id := IDOf(m.contents[index].Object)
	if apicatalog.IsBuiltInGroup(id.Group) && !slices.Contains(scalableBuiltInKinds, id.Kind) {
		return fmt.Errorf("replicas: a %s has no replicas to divide", id.Kind)
	}
	for _, field := range m.IgnoreFields {
		if field.Path == "/spec/replicas" && targetMatches(field.Target, id) {
			return errors.New("replicas cannot be set while ignoreFields has /spec/replicas: remove one of them")
		}
	}
	for _, cluster := range slices.Sorted(maps.Keys(replicas.Clusters)) {
		if preference := replicas.Clusters[cluster]; preference.MinReplicas > ptr.Deref(preference.MaxReplicas, scheduler.Unlimited) {
			return fmt.Errorf("replicas: minReplicas is greater than maxReplicas for cluster %s", cluster)
		}
	}
	return nil
}

// Workload returns the ID.Key of the object whose replicas a member would divide. It is empty if there is none.
func (r *Revision) Workload(memberName string) string {
	member := cmp.Or(r.compiled, r).member(memberName)
	if member == nil {
		return ""
	}
	index := member.workloadIndex()
	if index < 0 {
		return ""
	}
	return r.assumedID(member.contents[index]).Key()
}

// CanDivide reports whether a member has a workload for which the given replicas setting is valid.
func (r *Revision) CanDivide(member string, replicas *v1alpha1.Replicas) bool {
	return replicas != nil && r.Workload(member) != "" && r.member(member).validateReplicas(replicas) == nil
}

// MemberWith returns the name of the member that has the object with an ID.Key. It is empty if none has.
func (r *Revision) MemberWith(key string) string { return r.affinity().memberByKey[key] }

// withReplicaShare sets the replicas of an object to the cluster's share, if the object is a divided workload.
func (in RenderInput) withReplicaShare(id ID, content Content, shares []v1alpha1.Share) (Content, error) {
	for _, share := range shares {
		if share.Replicas == nil || share.Workload != id.Key() {
			continue
		}
		// A kind that is not served yet gets the default path. The plan is rendered again once it is served.
		resource, err := in.Catalog.Find(content.Object.GroupVersionKind())
		if err == nil && resource.Scale.Spec == "" {
			return content, fmt.Errorf("replicas: %s has no scale subresource", id)
		}
		path := tree.Pointer(apicatalog.SplitPath(cmp.Or(resource.Scale, apicatalog.DefaultScale).Spec))
		content.Object = &unstructured.Unstructured{Object: path.Set(content.Object.Object, int64(*share.Replicas))}
		content.Hash = hashOf(content.Object.Object)
	}
	return content, nil
}

// addDividedWorkloads fills in the plan's DividedWorkloads, and marks the members that wait for a share.
func (in RenderInput) addDividedWorkloads(plan *Plan) {
	revision := in.Current.Content
	var keys, divided, undecided []string
	for _, share := range in.Current.Shares {
		member := revision.MemberWith(share.Workload)
		if member == "" {
			continue
		}
		keys = append(keys, share.Workload)
		divided = append(divided, member)
		if share.Replicas == nil {
			undecided = append(undecided, member)
		}
	}
	waiting := sets.New(revision.UnneededMembers(divided, undecided, in.Current.Omit)...)
	for _, member := range plan.Members {
		member.AwaitsReplicaShare = waiting.Has(member.Name)
	}
	for _, key := range keys {
		plan.DividedWorkloads = append(plan.DividedWorkloads, in.dividedWorkload(plan, key, sets.New(divided...)))
	}
}

func (in RenderInput) dividedWorkload(plan *Plan, key string, dividedMembers sets.Set[string]) DividedWorkload {
	revision := in.Current.Content
	workload, memberName := DividedWorkload{Key: key}, revision.MemberWith(key)
	group := revision.affinity().groupOf(memberName, dividedMembers)
	unresolved := slices.Clone(revision.dependencies)
	for _, member := range revision.members {
		if group.Has(member.Name) {
			unresolved = append(unresolved, member.dependencies...)
		}
	}
	for _, entry := range unresolved {
		dependency := entry.resolve(in.Catalog)
		if denied := in.restrictDependency(&dependency); denied != "" {
			workload.DeniedMessage = denied
		} else {
			workload.Dependencies = append(workload.Dependencies, dependency)
		}
	}
	for _, content := range revision.member(memberName).contents {
		id := revision.assumedID(content)
		if id.Key() != key {
			continue
		}
		if plan.IsDesired(id) {
			workload.Node = plan.byID[id]
		}
		resource, err := in.Catalog.Find(content.Object.GroupVersionKind())
		workload.Scale = resource.Scale
		// A kind that the stack itself defines is not served until the cluster gets a share.
		if err != nil && !revision.affinity().definedKinds.Has(id.GroupKind) {
			workload.DeniedMessage = err.Error()
		}
	}
	return workload
}
