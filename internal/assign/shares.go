package assign

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/bindings"
	"fedstack.io/fedstack/internal/plan"
	"fedstack.io/fedstack/internal/text"
	"fedstack.io/fedstack/scheduler"
)

// divide gives each cluster its shares. The rules are those of the spec, whichever revision a cluster has.
func (a *assigner) divide() {
	a.shares = map[string][]v1alpha1.Share{}
	for _, member := range a.Stack.Spec.Members {
		if member.Replicas != nil && a.Latest.Workload(member.Name) != "" {
			a.divideMember(&member)
		}
	}
	// A workload that the spec has dropped keeps its shares wherever it may still run, or come back.
	for cluster, hash := range a.revisions {
		for _, share := range ptr.Deref(a.last(cluster), v1alpha1.Assignment{}).Shares {
			has := func(content *plan.Revision) bool { return content != nil && content.MemberWith(share.Workload) != "" }
			if !has(a.Latest) && (has(a.open(hash)) || has(a.open(a.Result.State.Stable))) {
				a.shares[cluster] = append(a.shares[cluster], share)
			}
		}
	}
}

func (a *assigner) divideMember(member *v1alpha1.Member) {
	division := scheduler.Division{
		Now: a.Now, Started: a.Started, Workload: a.Latest.Workload(member.Name), Rule: *member.Replicas, Failover: a.Stack.Spec.Failover,
	}
	rule, _ := json.Marshal(member.Replicas) //nolint:errchkjson // An API type always encodes.
	ruleHash := text.Hash(rule)
	decisions := a.schedule(a.Latest).Clusters
	var holders []string
	for _, cluster := range slices.Sorted(maps.Keys(decisions)) {
		if verdict := decisions[cluster].Verdict; verdict == scheduler.Place || verdict != scheduler.Forget && a.last(cluster) != nil {
			host, holder := a.hostOf(cluster, member.Name, division.Workload)
			host.Basis = text.Hash([]byte(ruleHash + a.revisions[cluster]))
			division.Hosts, holders = append(division.Hosts, host), append(holders, holder)
		}
	}
	shares := scheduler.Apportion(division)
	a.recheckAt(shares.Recheck)
	if shares.Unplaced > 0 {
		a.Result.Notice = fmt.Sprintf("%s: replicas.clusters leaves no place for %d of its %d replicas", member.Name, shares.Unplaced, member.Replicas.Total)
	}
	for i, share := range shares.Of {
		cluster := division.Hosts[i].Name
		if a.Eventually && share.Replicas != nil {
			share.Replicas, share.Outgoing = new(*share.Replicas-share.Outgoing), 0
		}
		if holders[i] != "" {
			a.shares[cluster] = append(a.shares[cluster], share)
		}
		if division.Hosts[i].Admission == scheduler.Excluded && ptr.Deref(share.Replicas, 0) > 0 && !a.Eventually {
			a.outgoing[cluster] = append(a.outgoing[cluster], holders[i])
		}
	}
}

// hostOf also names the member that has the workload at the cluster's revision, if any does.
func (a *assigner) hostOf(cluster, member, workload string) (host scheduler.Host, holder string) {
	host.Name = cluster
	content := a.open(a.revisions[cluster])
	if content != nil {
		holder = content.MemberWith(workload)
	}
	if holder == "" {
		content = a.Latest
	}
	member = cmp.Or(holder, member)
	decision := a.schedule(content).Clusters[cluster]
	leaving := slices.ContainsFunc(decision.Leaving, func(leaving v1alpha1.Leaving) bool { return leaving.Member == member })
	switch {
	case decision.Verdict == scheduler.Remove, slices.Contains(decision.Omit, member):
		host.Admission = scheduler.Excluded
	case decision.Verdict != scheduler.Place, leaving:
		host.Admission = scheduler.Frozen
	case holder == "":
		host.Admission = scheduler.Expected
	}
	if last := a.last(cluster); last != nil {
		a.hear(&host, a.Bindings[cluster], workload)
	}
	if a.Eventually && host.Admission == scheduler.Admitted && host.Report == nil {
		host.Admission = scheduler.Expected
	}
	return host, holder
}

// hear fills in what a cluster's binding says.
func (a *assigner) hear(host *scheduler.Host, binding *v1alpha1.StackBinding, workload string) {
	for _, share := range binding.Spec.Assignment.Shares {
		if share.Workload == workload {
			host.Last, host.Current = share, bindings.Reported(binding)
		}
	}
	status := &binding.Status
	for i := range status.Workloads {
		if status.Workloads[i].Workload == workload {
			host.Report = &status.Workloads[i]
		}
	}
	since := status.ReturnedAt
	if host.Unreachable = status.State == v1alpha1.StateUnreachable; host.Unreachable {
		since = status.Since
	}
	host.Since = ptr.Deref(since, metav1.MicroTime{}).Time
	// Replicas that are sent to a suspended cluster would not start.
	if host.Admission == scheduler.Admitted && host.Last.Replicas != nil && !a.Stack.Spec.Suspend && binding.Spec.Suspend {
		host.Admission = scheduler.Frozen
	}
}
