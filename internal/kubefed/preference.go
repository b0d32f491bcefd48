package kubefed

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	schedulingv1 "sigs.k8s.io/kubefed/pkg/apis/scheduling/v1alpha1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/scheduler"
)

// sharesAnnotation stores the schedulingState of a federated object, which its overrides have no place for.
const sharesAnnotation = "fedstack.io/shares"

// Failover applies to every ReplicaSchedulingPreference, because KubeFed moved the replicas of a cluster that was
// not ready.
var Failover = v1alpha1.Failover{After: &metav1.Duration{Duration: time.Minute}}

// PreferenceKind is the kind of a ReplicaSchedulingPreference.
var PreferenceKind = schedulingv1.SchemeGroupVersion.WithKind("ReplicaSchedulingPreference")

// Preference is a ReplicaSchedulingPreference.
type Preference struct {
	TargetKind string
	Rule       v1alpha1.Replicas
	// BySelector limits it to the clusters that its target's clusterSelector matches.
	BySelector bool
}

// ReadPreference decodes a preference. It returns nil for an invalid one, or for a kind that KubeFed did not schedule.
func ReadPreference(object *unstructured.Unstructured) *Preference {
	var spec schedulingv1.ReplicaSchedulingPreferenceSpec
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(tree.Object(object.Object, "spec"), &spec)
	if err != nil || spec.TargetKind != "FederatedDeployment" && spec.TargetKind != "FederatedReplicaSet" || spec.TotalReplicas > v1alpha1.MaxReplicas {
		return nil
	}
	clamp := func(number int64) int32 { return int32(min(max(number, 0), math.MaxInt32)) }
	rule := v1alpha1.Replicas{Total: max(spec.TotalReplicas, 0), Rebalance: spec.Rebalance, Clusters: map[string]v1alpha1.ReplicaPreference{}}
	for cluster, written := range spec.Clusters {
		preference := v1alpha1.ReplicaPreference{Weight: new(clamp(written.Weight)), MinReplicas: clamp(written.MinReplicas)}
		if written.MaxReplicas != nil {
			preference.MaxReplicas = new(clamp(*written.MaxReplicas))
		}
		rule.Clusters[cluster] = preference
	}
	return &Preference{TargetKind: spec.TargetKind, Rule: rule, BySelector: spec.IntersectWithClusterSelector}
}

// Reach returns the placement within which the preference divides an object's replicas.
func (p *Preference) Reach(o *Object) *v1alpha1.Placement {
	if !p.BySelector {
		return &v1alpha1.Placement{ClusterSelector: &metav1.LabelSelector{}}
	}
	return &v1alpha1.Placement{ClusterSelector: ptr.Deref(o.Spec.Placement, v1alpha1.Placement{}).ClusterSelector}
}

type schedulingState struct {
	// Inherited is a hash of the rule and the clusters, for as long as the replicas are divided as KubeFed left them.
	Inherited string `json:"inherited,omitempty"`
	// Shares has the clusters whose replicas are being moved, or whose capacity is known.
	Shares map[string]v1alpha1.Share `json:"shares,omitempty"`
}

// Apply divides an object's replicas, and returns the object with the resulting placement and overrides, and
// when to divide again. It fills in the rule of the division, and the last share of each cluster.
func (p *Preference) Apply(o *Object, division scheduler.Division) (*unstructured.Unstructured, time.Time) {
	var state schedulingState
	isFirstRun := json.Unmarshal([]byte(o.GetAnnotations()[sharesAnnotation]), &state) != nil
	current := o.replicas()
	fingerprint, _ := json.Marshal(p.Rule) //nolint:errchkjson // An API type always encodes.
	ruleHash, running := text.Hash(fingerprint), int32(0)
	for i := range division.Hosts {
		host := &division.Hosts[i]
		host.Last, host.Basis = state.Shares[host.Name], ruleHash
		host.Last.Replicas = current[host.Name]
		running += ptr.Deref(current[host.Name], 0)
		fingerprint = fmt.Append(fingerprint, " ", host.Name, host.Admission)
	}
	// KubeFed rounds differently, and that is no reason to move what runs.
	if hash := text.Hash(fingerprint); isFirstRun && running >= p.Rule.Total {
		state.Inherited = hash
	} else if state.Inherited != hash {
		state.Inherited = ""
	}
	division.Rule, division.Failover = p.Rule, &Failover
	division.Rule.Rebalance = p.Rule.Rebalance && state.Inherited == ""
	shares := scheduler.Apportion(division)

	counts := map[string]int32{}
	state.Shares = map[string]v1alpha1.Share{}
	for i, share := range shares.Of {
		host := division.Hosts[i]
		staysPlaced := p.covers(host.Name) && host.Admission == scheduler.Admitted && (!host.Unreachable || current[host.Name] != nil)
		if share.Replicas != nil && (*share.Replicas > 0 || staysPlaced) {
			counts[host.Name] = *share.Replicas
		}
		share.Replicas, share.Workload = nil, ""
		if share != (v1alpha1.Share{}) {
			state.Shares[host.Name] = share
		}
	}
	changed := o.DeepCopy()
	// If no cluster can take replicas, the object stays as it is.
	if len(counts) > 0 {
		encoded, _ := json.Marshal(state) //nolint:errchkjson // An API type always encodes.
		changed.SetAnnotations(labels.Merge(changed.GetAnnotations(), labels.Set{sharesAnnotation: string(encoded)}))
		if !maps.EqualFunc(counts, current, func(a int32, b *int32) bool { return a == *b }) || !o.placedIn(counts) {
			o.setReplicas(changed, counts)
		}
	}
	return changed, shares.Recheck
}

func (p *Preference) covers(cluster string) bool {
	_, named := p.Rule.Clusters[cluster]
	_, others := p.Rule.Clusters[v1alpha1.AnyCluster]
	return named || others || len(p.Rule.Clusters) == 0
}

func (o *Object) placedIn(counts map[string]int32) bool {
	named := ptr.Deref(o.Spec.Placement, v1alpha1.Placement{}).Clusters
	return len(named) == len(counts) && !slices.ContainsFunc(named, func(cluster v1alpha1.ClusterReference) bool { _, has := counts[cluster.Name]; return !has })
}

// replicas returns the counts that the object's overrides give.
func (o *Object) replicas() map[string]*int32 {
	counts := map[string]*int32{}
	for _, override := range o.Spec.Overrides {
		for _, patch := range override.ClusterOverrides {
			if count := new(int32); patch.Path == replicasPath && patch.Value != nil && json.Unmarshal(patch.Value.Raw, count) == nil {
				counts[override.ClusterName] = count
			}
		}
	}
	return counts
}

// ShareIn returns what a preference has given a cluster. Its Replicas is nil if the object is not placed there.
func (o *Object) ShareIn(cluster string) v1alpha1.Share {
	var state schedulingState
	_ = json.Unmarshal([]byte(o.GetAnnotations()[sharesAnnotation]), &state) // It is missing until the first run.
	share := state.Shares[cluster]
	share.Replicas = o.replicas()[cluster]
	return share
}

// Unscheduled returns the object without the overrides that a preference has written.
func (o *Object) Unscheduled() *Object {
	rest := *o
	rest.Spec.Overrides = nil
	for _, override := range o.Spec.Overrides {
		override.ClusterOverrides = slices.DeleteFunc(slices.Clone(override.ClusterOverrides), func(patch v1alpha1.Patch) bool { return patch.Path == replicasPath })
		if len(override.ClusterOverrides) > 0 {
			rest.Spec.Overrides = append(rest.Spec.Overrides, override)
		}
	}
	return &rest
}

func (o *Object) setReplicas(in *unstructured.Unstructured, counts map[string]int32) {
	spec := o.Unscheduled().Spec
	var clusters []any
	for _, cluster := range slices.Sorted(maps.Keys(counts)) {
		clusters = append(clusters, tree.Map{"name": cluster})
		index := slices.IndexFunc(spec.Overrides, func(override Override) bool { return override.ClusterName == cluster })
		if index < 0 {
			index, spec.Overrides = len(spec.Overrides), append(spec.Overrides, Override{ClusterName: cluster})
		}
		spec.Overrides[index].ClusterOverrides = append(spec.Overrides[index].ClusterOverrides,
			v1alpha1.Patch{Path: replicasPath, Value: &runtime.RawExtension{Raw: fmt.Append(nil, counts[cluster])}})
	}
	content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&spec) // It was decoded from JSON.
	in.Object = tree.Pointer{"spec", "overrides"}.Set(tree.Pointer{"spec", "placement", "clusters"}.Set(in.Object, clusters), content["overrides"])
}
