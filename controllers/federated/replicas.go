package federated

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/kubefed"
	"fedstack.io/fedstack/scheduler"
)

// scheduleReplicas returns the object with the placement and overrides that its ReplicaSchedulingPreference calls
// for, and when those may next change. The object is nil if no preference is in effect.
func (s objectSnapshot) scheduleReplicas(now time.Time, startTime func() time.Time) (*unstructured.Unstructured, time.Time) {
	desired := s.desired
	if desired.preference == nil || desired.preference.GetDeletionTimestamp() != nil || !desired.isActive() || desired.isDeleted() {
		return nil, time.Time{}
	}
	preference := kubefed.ReadPreference(desired.preference)
	if preference == nil {
		return nil, time.Time{}
	}
	division := scheduler.Division{Now: now, Started: startTime(), Workload: plan.IDOf(desired.federated.Identity()).Key(), Hosts: s.candidates(preference)}
	return preference.Apply(kubefed.Read(s.latest, desired.typeConfig), division)
}

// candidates returns the clusters to divide replicas among. It is nil if none of them may take any.
func (s objectSnapshot) candidates(preference *kubefed.Preference) []scheduler.Host {
	desired := s.desired
	placement, _ := scheduler.ByPlacement(preference.Reach(desired.federated)) // An invalid selector matches nothing.
	var hosts []scheduler.Host
	for _, name := range slices.Sorted(maps.Keys(s.results)) {
		cluster, result := desired.joined.byName[name], s.results[name]
		host := scheduler.Host{Name: name, Maintenance: cluster.Maintenance, Report: result.workload, Current: true, Unreachable: result.unreachable, Since: s.reachability[name].since}
		switch {
		case cluster.Draining || !placement.Matches(cluster) || !desired.namespacePlacement.Matches(cluster):
			host.Admission = scheduler.Excluded
		case cluster.Suspended || !desired.tenant.Clusters.Matches(cluster):
			host.Admission = scheduler.Frozen
		}
		hosts = append(hosts, host)
	}
	if !slices.ContainsFunc(hosts, func(host scheduler.Host) bool { return host.Admission == scheduler.Admitted }) {
		return nil
	}
	return hosts
}
