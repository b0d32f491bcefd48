package scheduler

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"fedstack.io/fedstack/apis/v1alpha1"
)

const (
	// DefaultFailoverAfter applies to a failover that sets no after.
	DefaultFailoverAfter = 5 * time.Minute
	// UnschedulableAfter is how long pods must fit on no node before they are moved.
	UnschedulableAfter = time.Minute
	// BlockedAfter is how long a share waits for its cluster's dependencies once another cluster could
	// take it. Dependencies that go out to all clusters are not met in all at the same instant.
	BlockedAfter = 10 * time.Second
)

// Division is all that dividing one workload depends on.
type Division struct {
	// Started is when the caller began to observe. What it did not see does not count towards a delay.
	Now, Started time.Time
	// Workload names it in the shares, and seeds the remainders.
	Workload string
	Rule     v1alpha1.Replicas
	Failover *v1alpha1.Failover
	Hosts    []Host
}

// Admission is how far placement lets a cluster have a workload.
type Admission int

const (
	// Admitted hosts may have any share.
	Admitted Admission = iota
	// Expected hosts are yet to get the revision that has the workload. A share is set aside for them.
	Expected
	// Frozen hosts get no more than they have.
	Frozen
	// Excluded hosts lose their share.
	Excluded
)

// Host is a cluster that has a workload, or might.
type Host struct {
	Name      string
	Admission Admission
	// Last is its share so far. The zero value is undecided.
	Last v1alpha1.Share
	// Report is the last one, or nil. It is Current if it answers the cluster's latest assignment.
	Report  *v1alpha1.WorkloadStatus
	Current bool
	// Since is when it became Unreachable, or else when it last returned.
	Unreachable bool
	Since       time.Time
	// Basis changes when what was learnt of the cluster's capacity no longer holds.
	Basis string
}

// Shares is the outcome of a division.
type Shares struct {
	// Of has the share of each host, in their order.
	Of []v1alpha1.Share
	// Unplaced counts the replicas for which the rule leaves no place.
	Unplaced int32
	// Recheck is when the first delay runs out, or zero.
	Recheck time.Time
}

// running is how many replicas a host has been asked for, by the stack or before it.
func (h Host) running() int32 {
	if h.Last.Replicas == nil && h.Report != nil {
		return ptr.Deref(h.Report.Replicas, 0)
	}
	return ptr.Deref(h.Last.Replicas, 0)
}

func (h Host) share() int32 { return h.running() - h.Last.Outgoing }

// ready is false if the count is not known.
func (h Host) ready() (int32, bool) {
	if !h.Current || h.Report == nil || h.Report.Ready == nil {
		return 0, false
	}
	return *h.Report.Ready, true
}

func (h Host) able() bool {
	return h.Admission == Admitted && !h.Unreachable && h.Report != nil && h.Report.Blocked == ""
}

// Apportion decides each host's share. Replicas that move stay until their replacements are ready.
func Apportion(in Division) Shares {
	d := division{Division: in, clock: clock{now: in.Now}}
	result := Shares{Of: make([]v1alpha1.Share, len(in.Hosts))}
	for i, host := range in.Hosts {
		result.Of[i] = host.Last
		result.Of[i].Workload = in.Workload
	}
	silent := func(h Host) bool { return h.Admission == Admitted && !h.Unreachable && !h.Current && h.Report == nil }
	heard := func(h Host) bool { return !h.Unreachable }
	staying := func(h Host) bool { return h.Admission != Excluded }
	// A hub that hears nobody is more likely to be at fault than all its clusters are.
	if slices.ContainsFunc(in.Hosts, silent) || !slices.ContainsFunc(in.Hosts, heard) && slices.ContainsFunc(in.Hosts, staying) {
		return result
	}
	d.findReceivers()
	parties := make([]Party, len(in.Hosts))
	for i, host := range in.Hosts {
		result.Of[i].Capacity = d.capacityOf(host)
		parties[i] = d.partyOf(host, result.Of[i].Capacity)
	}
	targets := Divide(in.Rule.Total, in.Workload, parties)
	result.Unplaced = in.Rule.Total
	for i, target := range targets {
		result.Unplaced -= target
		// What a cluster that has never reported runs is not known, so nothing is taken from it.
		if host := in.Hosts[i]; target > 0 || host.Last.Replicas != nil || host.Report != nil || host.Admission != Admitted {
			result.Of[i].Replicas = &target
		}
	}
	holdOutgoing(in.Hosts, targets, result.Of)
	result.Recheck = d.recheck
	return result
}

type division struct {
	Division
	clock
	// canReceive is true if some host could take more, and has been able to since receivingSince.
	canReceive     bool
	receivingSince time.Time
}

func (d *division) findReceivers() {
	for _, host := range d.Hosts {
		if !host.able() {
			continue
		}
		since := latest(d.Started, host.Since, ptr.Deref(host.Report.UnblockedAt, metav1.MicroTime{}).Time)
		if !d.canReceive || since.Before(d.receivingSince) {
			d.canReceive, d.receivingSince = true, since
		}
	}
}

func (d *division) partyOf(host Host, capacity *v1alpha1.Capacity) Party {
	preference, listed := d.Rule.Clusters[host.Name]
	if !listed {
		preference, listed = d.Rule.Clusters[v1alpha1.AnyCluster]
	}
	party := Party{
		Name: host.Name, Weight: ptr.Deref(preference.Weight, 1), Min: preference.MinReplicas, Max: ptr.Deref(preference.MaxReplicas, Unlimited),
		Has: host.share(), Room: d.roomIn(host), LastResort: host.Unreachable,
	}
	switch {
	case host.Admission == Excluded, !listed && len(d.Rule.Clusters) > 0:
		party.Max = 0
	case host.Admission == Frozen:
		party.Max = min(party.Max, party.Has)
	}
	if capacity != nil {
		party.Room = min(party.Room, capacity.Replicas)
	}
	if !d.Rule.Rebalance && (host.Report == nil || host.Report.Replicas != nil) {
		party.Keep = party.Has
	}
	return party
}

func (d *division) roomIn(host Host) int32 {
	var after time.Duration
	if d.Failover != nil {
		after = ptr.Deref(d.Failover.After, metav1.Duration{Duration: DefaultFailoverAfter}).Duration
	}
	switch {
	case host.Admission == Expected && !host.Unreachable:
		return Unlimited
	case host.share() == 0 && !host.able():
		return 0
	case host.Unreachable:
		// When the hub itself was cut off, its clusters return one by one, and none has failed.
		if d.Failover != nil && d.canReceive && d.passed(latest(host.Since, d.receivingSince).Add(after)) {
			return 0
		}
	case host.able():
		// One that has just returned may be about to go again.
		if d.passed(host.Since.Add(after)) {
			return Unlimited
		}
	case host.Report != nil && host.Report.Blocked != "" && host.Report.Replicas == nil:
		if d.canReceive && d.passed(d.receivingSince.Add(BlockedAfter)) {
			return 0
		}
	}
	return host.share()
}

func (d *division) capacityOf(host Host) *v1alpha1.Capacity {
	capacity := host.Last.Capacity
	ready, known := host.ready()
	if capacity != nil && (capacity.Basis != host.Basis || ready > capacity.Replicas) {
		capacity = nil
	}
	if !known || host.Report.UnschedulableSince == nil {
		return capacity
	}
	// Pods that a rolling update adds on top take nothing from the share.
	fits := max(ready, host.running()-host.Report.Unschedulable)
	if fits < host.running() && (capacity == nil || fits < capacity.Replicas) && d.passed(host.Report.UnschedulableSince.Add(UnschedulableAfter)) {
		return &v1alpha1.Capacity{Replicas: fits, Basis: host.Basis}
	}
	return capacity
}

// holdOutgoing has hosts that give replicas up keep as many as are not yet ready where they went.
func holdOutgoing(hosts []Host, targets []int32, shares []v1alpha1.Share) {
	var owed int32
	for i, host := range hosts {
		shares[i].Incoming = max(0, host.Last.Incoming+targets[i]-host.share())
		if ready, known := host.ready(); known {
			shares[i].Incoming = min(shares[i].Incoming, max(0, targets[i]-ready))
		}
		owed += shares[i].Incoming
	}
	// Only replicas that are known to serve settle the debt. The others are held in case they do.
	holding := false
	for _, counted := range []bool{true, false} {
		for i, host := range hosts {
			ready, known := host.ready()
			if known != counted {
				continue
			}
			serving := host.running()
			if known {
				serving = min(serving, ready)
			}
			if shares[i].Outgoing = max(0, min(serving-targets[i], owed)); shares[i].Outgoing > 0 {
				shares[i].Replicas, holding = new(targets[i]+shares[i].Outgoing), true
			}
			if known {
				owed -= shares[i].Outgoing
			}
		}
	}
	for i := 0; !holding && i < len(shares); i++ {
		shares[i].Incoming = 0
	}
}
