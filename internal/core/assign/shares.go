package assign

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/scheduler"
)

// divideReplicas gives each cluster its share of every divided workload.
func (a *assigner) divideReplicas() {
	totals := a.assignedTotals()
	for _, divided := range a.workloads(totals) {
		a.divideWorkload(divided, totals[divided.key])
	}
}

func (a *assigner) divideWorkload(divided workload, assignedTotal *int32) {
	division := scheduler.Division{
		Now:      a.in.Now,
		Started:  a.in.Started,
		Workload: divided.key,
		Rule:     divided.rule,
		Failover: a.failover(),
		Hosts:    a.hostsOf(divided),
	}
	if a.in.Frozen && assignedTotal != nil {
		division.Rule.Total, division.Rule.Rebalance = *assignedTotal, false
	}
	shares := scheduler.Apportion(division)
	a.recheckAt(shares.Recheck)
	if shares.Unplaced > 0 {
		a.result.Notice = unplacedNotice(divided.member, shares.Unplaced, division)
	}

	for i, share := range shares.Of {
		host := &division.Hosts[i]
		if a.in.FinalState && share.Replicas != nil {
			share.Replicas, share.Outgoing = new(*share.Replicas-share.Outgoing), 0
		}
		member := a.memberIn(host.Name, divided)
		// A cluster that has moved on from a dropped workload keeps its share of it, in case of a rollback.
		keepsOldShare := divided.revision != a.in.Latest && host.Last.Workload != ""
		if member != "" || keepsOldShare {
			a.shares[host.Name] = append(a.shares[host.Name], share)
		}
		if host.Admission == scheduler.Excluded && ptr.Deref(share.Replicas, 0) > 0 && !a.in.FinalState {
			a.outgoing[host.Name] = append(a.outgoing[host.Name], member)
		}
	}
}

func unplacedNotice(member string, unplaced int32, division scheduler.Division) string {
	var cordoned []string
	for _, host := range division.Hosts {
		if host.Maintenance != scheduler.InService {
			cordoned = append(cordoned, host.Name)
		}
	}
	if len(cordoned) > 0 {
		return fmt.Sprintf("%s: there is no place for %d of its %d replicas: uncordon %s, or check replicas.clusters",
			member, unplaced, division.Rule.Total, text.List(cordoned))
	}
	return fmt.Sprintf("%s: replicas.clusters leaves no place for %d of its %d replicas", member, unplaced, division.Rule.Total)
}

// failover returns spec.failover, with the default delay in place of a negative one.
func (a *assigner) failover() *v1alpha1.Failover {
	failover := a.in.Stack.Spec.Failover
	if failover != nil && failover.After != nil && failover.After.Duration < 0 {
		return &v1alpha1.Failover{}
	}
	return failover
}

// hostsOf returns the clusters that may get replicas of a workload or may still have some, sorted by name.
func (a *assigner) hostsOf(divided workload) (hosts []scheduler.Host) {
	rule, _ := json.Marshal(divided.rule) //nolint:errchkjson // An API type always encodes.
	ruleHash := text.Hash(rule)
	placements := a.place(a.in.Latest)
	for _, cluster := range slices.Sorted(maps.Keys(placements)) {
		verdict, assigned := placements[cluster].Verdict, a.currentAssignment(cluster) != nil
		if verdict == scheduler.Forget || (verdict != scheduler.Place && !assigned) {
			continue
		}
		host := scheduler.Host{
			Name:        cluster,
			Admission:   a.admissionOf(cluster, divided),
			Maintenance: a.in.Clusters[cluster].Maintenance,
			Basis:       text.Hash([]byte(ruleHash + a.revisions[cluster])),
		}
		if assigned {
			a.setObservedState(&host, a.in.Bindings[cluster], divided.key)
		}
		if a.in.FinalState && host.Admission == scheduler.Admitted && host.Report == nil {
			host.Admission = scheduler.Expected
		}
		hosts = append(hosts, host)
	}
	return hosts
}

// memberIn returns the member that has a workload at the revision that a cluster is to run, or is empty.
func (a *assigner) memberIn(cluster string, divided workload) string {
	if content := a.open(a.revisions[cluster]); content != nil {
		return content.MemberWith(divided.key)
	}
	return ""
}

// admissionOf says how far placement lets a cluster have replicas of a workload.
func (a *assigner) admissionOf(cluster string, divided workload) scheduler.Admission {
	content, member, inRevision := divided.revision, divided.member, false
	if name := a.memberIn(cluster, divided); name != "" {
		content, member, inRevision = a.open(a.revisions[cluster]), name, true
	}
	placement := a.place(content)[cluster]
	leaving := slices.ContainsFunc(placement.Leaving, func(leaving v1alpha1.Leaving) bool { return leaving.Member == member })
	dropped := !inRevision && divided.revision != a.in.Latest
	switch {
	case placement.Verdict == scheduler.Remove, slices.Contains(placement.Omit, member):
		return scheduler.Excluded
	case placement.Verdict != scheduler.Place, leaving, dropped:
		return scheduler.Frozen
	case !inRevision:
		return scheduler.Expected
	}
	return scheduler.Admitted
}

// setObservedState copies into a host what its binding says about a workload and about the cluster.
func (a *assigner) setObservedState(host *scheduler.Host, binding *v1alpha1.StackBinding, workloadKey string) {
	for _, share := range binding.Spec.Assignment.Shares {
		if share.Workload == workloadKey {
			host.Last, host.Current = share, bindings.StatusIsCurrent(binding)
		}
	}
	status := &binding.Status
	for i := range status.Workloads {
		if status.Workloads[i].Workload == workloadKey {
			host.Report = &status.Workloads[i]
		}
	}
	host.Unreachable = status.State == v1alpha1.StateUnreachable
	since := status.ReturnedAt
	if host.Unreachable {
		since = status.Since
	}
	host.Since = ptr.Deref(since, metav1.MicroTime{}).Time

	// Replicas that are moved to a suspended cluster would not start.
	onlyClusterSuspended := binding.Spec.Suspend && !a.in.Stack.Spec.Suspend
	if onlyClusterSuspended && host.Admission == scheduler.Admitted && host.Last.Replicas != nil {
		host.Admission = scheduler.Frozen
	}
}
