package scheduler

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"fedstack.io/fedstack/apis/v1alpha1"
)

const (
	// DefaultFailoverAfter is the default of failover.after.
	DefaultFailoverAfter = 5 * time.Minute
	// UnschedulableAfter is how long pods must be unschedulable before their replicas are moved.
	UnschedulableAfter = time.Minute
	// BlockedAfter is how long a cluster with unmet dependencies keeps its share once another cluster could take it. A
	// dependency that is applied to all clusters becomes ready in each at a slightly different time.
	BlockedAfter = 10 * time.Second
)

// Division is everything that Apportion depends on for one workload.
type Division struct {
	// Started is when the caller began to observe the clusters. Time before it does not count towards a delay.
	Now, Started time.Time
	// Workload identifies the workload in the shares, and is the seed for Divide.
	Workload string
	Rule     v1alpha1.Replicas
	Failover *v1alpha1.Failover
	Hosts    []Host
}

// Admission says whether placement and the rollout allow a cluster to run a workload.
type Admission int

const (
	// Admitted hosts may have a share of any size.
	Admitted Admission = iota
	// Expected hosts do not have the revision with the workload yet. A share is reserved for them.
	Expected
	// Frozen hosts get no more replicas than they have.
	Frozen
	// Excluded hosts lose their share.
	Excluded
)

// Host is a cluster that runs a workload, or could.
type Host struct {
	Name        string
	Admission   Admission
	Maintenance Maintenance
	// Last is the current share. The zero value means that none has been decided.
	Last v1alpha1.Share
	// Report is the latest status of the workload, or nil. Current is true if that status is for the cluster's latest
	// assignment.
	Report  *v1alpha1.WorkloadStatus
	Current bool
	// Since is when the cluster became Unreachable or, if it is reachable, when it last reconnected.
	Unreachable bool
	Since       time.Time
	// Basis changes when the observed capacity of the cluster may no longer be valid.
	Basis string
}

// Shares is the result of Apportion.
type Shares struct {
	// Of has the share of each host, in the order of the hosts.
	Of []v1alpha1.Share
	// Unplaced counts the replicas that the rule allows in no cluster.
	Unplaced int32
	// Recheck is when the first delay expires. It is zero if there is none.
	Recheck time.Time
}

// requestedReplicas returns the replicas assigned to the host or, before any are, those of the live workload.
func (h Host) requestedReplicas() int32 {
	if h.Last.Replicas == nil && h.Report != nil {
		return ptr.Deref(h.Report.Replicas, 0)
	}
	return ptr.Deref(h.Last.Replicas, 0)
}

// share returns the replicas that are meant to stay in the host.
func (h Host) share() int32 { return h.requestedReplicas() - h.Last.Outgoing }

// readyReplicas returns the number of ready replicas, and false if it is unknown.
func (h Host) readyReplicas() (int32, bool) {
	if !h.Current || h.Report == nil || h.Report.Ready == nil {
		return 0, false
	}
	return *h.Report.Ready, true
}

func (h Host) canRunReplicas() bool {
	return h.Admission == Admitted && !h.Unreachable && h.Report != nil && h.Report.Blocked == ""
}

// Apportion decides each host's share. Replicas that move stay until their replacements are ready.
func Apportion(in Division) Shares {
	a := apportioner{Division: in, deadlines: deadlines{now: in.Now}}
	result := Shares{Of: make([]v1alpha1.Share, len(in.Hosts))}
	for i, host := range in.Hosts {
		result.Of[i] = host.Last
		result.Of[i].Workload = in.Workload
	}
	awaitingReport := func(h Host) bool { return h.Admission == Admitted && !h.Unreachable && !h.Current && h.Report == nil }
	reachable := func(h Host) bool { return !h.Unreachable }
	staying := func(h Host) bool { return h.Admission != Excluded }
	// Nothing changes until every admitted cluster has reported. Nor does it if all clusters are unreachable,
	// because the problem is then more likely the hub's.
	if slices.ContainsFunc(in.Hosts, awaitingReport) || !slices.ContainsFunc(in.Hosts, reachable) && slices.ContainsFunc(in.Hosts, staying) {
		return result
	}
	a.findReceivers()
	parties := make([]Party, len(in.Hosts))
	for i, host := range in.Hosts {
		result.Of[i].Capacity = a.capacityOf(host)
		parties[i] = a.partyOf(host, result.Of[i].Capacity)
	}
	targets := Divide(in.Rule.Total, in.Workload, parties)
	result.Unplaced = in.Rule.Total
	for i, target := range targets {
		result.Unplaced -= target
		result.Of[i].Stranded = ""
		if target > 0 && in.Hosts[i].Maintenance == Drained {
			result.Of[i].Stranded = whyStranded(in.Hosts, parties, targets)
		}
		// A cluster that has never reported may already run replicas, so its share is not set to zero.
		if host := in.Hosts[i]; target > 0 || host.Last.Replicas != nil || host.Report != nil || host.Admission != Admitted {
			result.Of[i].Replicas = &target
		}
	}
	keepOutgoing(in.Hosts, targets, result.Of)
	result.Recheck = a.recheck
	return result
}

// apportioner is the state of one call of Apportion.
type apportioner struct {
	Division
	deadlines
	// canReceive is true if any host could run more replicas. receivingSince is when that became true.
	canReceive     bool
	receivingSince time.Time
}

func (a *apportioner) findReceivers() {
	for _, host := range a.Hosts {
		if !host.canRunReplicas() || host.Maintenance != InService {
			continue
		}
		since := latest(a.Started, host.Since, ptr.Deref(host.Report.UnblockedAt, metav1.MicroTime{}).Time)
		if !a.canReceive || since.Before(a.receivingSince) {
			a.canReceive, a.receivingSince = true, since
		}
	}
}

func (a *apportioner) partyOf(host Host, capacity *v1alpha1.Capacity) Party {
	preference, listed := a.Rule.Clusters[host.Name]
	if !listed {
		preference, listed = a.Rule.Clusters[v1alpha1.AnyCluster]
	}
	party := Party{
		Name: host.Name, Weight: ptr.Deref(preference.Weight, 1), Min: preference.MinReplicas, Max: ptr.Deref(preference.MaxReplicas, Unlimited),
		Has: host.share(), Room: a.roomIn(host), LastResort: host.Unreachable,
	}
	switch {
	case host.Admission == Excluded, !listed && len(a.Rule.Clusters) > 0:
		party.Max = 0
	case host.Admission == Frozen:
		party.Max = min(party.Max, party.Has)
	case host.Maintenance != InService:
		// Outgoing replicas count, so that they can stay if the clusters that were to take them no longer can.
		party.Max, party.Room = min(party.Max, host.requestedReplicas()), min(party.Room, party.Has)
	}
	if host.Maintenance == Drained {
		party.Room = 0
	}
	if capacity != nil {
		party.Room = min(party.Room, capacity.Replicas)
	}
	if !a.Rule.Rebalance && (host.Report == nil || host.Report.Replicas != nil) {
		party.Keep = party.Has
	}
	return party
}

// roomIn returns the most replicas that a host should have, given its reachability and its dependencies.
func (a *apportioner) roomIn(host Host) int32 {
	var after time.Duration
	if a.Failover != nil {
		after = ptr.Deref(a.Failover.After, metav1.Duration{Duration: DefaultFailoverAfter}).Duration
	}
	switch {
	case host.Admission == Expected && !host.Unreachable:
		return Unlimited
	case host.share() == 0 && !host.canRunReplicas():
		return 0
	case host.Unreachable:
		// The delay starts only when another cluster can take over. After an outage of the hub, clusters
		// reconnect one by one, and the later ones have not failed.
		if a.Failover != nil && a.canReceive && a.expired(latest(host.Since, a.receivingSince).Add(after)) {
			return 0
		}
	case host.canRunReplicas():
		// A cluster that has just reconnected may be flapping, so it gets no more replicas yet.
		if a.expired(host.Since.Add(after)) {
			return Unlimited
		}
	case host.Report != nil && host.Report.Blocked != "" && host.Report.Replicas == nil:
		if a.canReceive && a.expired(a.receivingSince.Add(BlockedAfter)) {
			return 0
		}
	}
	return host.share()
}

// capacityOf returns how many replicas a host has been observed to fit, or nil if no limit is known.
func (a *apportioner) capacityOf(host Host) *v1alpha1.Capacity {
	capacity := host.Last.Capacity
	ready, known := host.readyReplicas()
	if capacity != nil && (capacity.Basis != host.Basis || ready > capacity.Replicas) {
		capacity = nil
	}
	if !known || host.Report.UnschedulableSince == nil {
		return capacity
	}
	// The surge pods of a rolling update may be unschedulable even though the share fits.
	fits := max(ready, host.requestedReplicas()-host.Report.Unschedulable)
	if fits < host.requestedReplicas() && (capacity == nil || fits < capacity.Replicas) && a.expired(host.Report.UnschedulableSince.Add(UnschedulableAfter)) {
		return &v1alpha1.Capacity{Replicas: fits, Basis: host.Basis}
	}
	return capacity
}

// keepOutgoing sets Incoming and Outgoing in the shares. A host that gives up replicas keeps as many as are not
// yet ready in the hosts that take them over.
func keepOutgoing(hosts []Host, targets []int32, shares []v1alpha1.Share) {
	var unreadyIncoming int32
	for i, host := range hosts {
		shares[i].Incoming = max(0, host.Last.Incoming+targets[i]-host.share())
		if ready, known := host.readyReplicas(); known {
			shares[i].Incoming = min(shares[i].Incoming, max(0, targets[i]-ready))
		}
		unreadyIncoming += shares[i].Incoming
	}
	// Hosts whose ready count is known come first, and only their replicas stand in for the incoming ones. The
	// other hosts keep their replicas too, because those may be serving.
	anyOutgoing := false
	for _, readyKnown := range []bool{true, false} {
		for i, host := range hosts {
			ready, known := host.readyReplicas()
			if known != readyKnown {
				continue
			}
			serving := host.requestedReplicas()
			if known {
				serving = min(serving, ready)
			}
			shares[i].Outgoing = max(0, min(serving-targets[i], unreadyIncoming))
			if shares[i].Outgoing > 0 {
				shares[i].Replicas = new(targets[i] + shares[i].Outgoing)
				anyOutgoing = true
			}
			if known {
				unreadyIncoming -= shares[i].Outgoing
			}
		}
	}
	if !anyOutgoing {
		for i := range shares {
			shares[i].Incoming = 0
		}
	}
}
