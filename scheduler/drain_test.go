package scheduler

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/test/testkit"
)

func TestMaintenance(t *testing.T) {
	cordoned := func(name string, share int32) Host {
		return changed(running(name, share), func(h *Host) { h.Maintenance = Cordoned })
	}
	drained := changed(running("a", 3), func(h *Host) { h.Maintenance = Drained })
	moving := changed(drained, func(h *Host) { h.Last.Outgoing = 3 })
	other := func(change func(*Host)) Host { return changed(running("b", 3), change) }
	limit := func(most int32) map[string]v1alpha1.ReplicaPreference {
		return map[string]v1alpha1.ReplicaPreference{"a": {MinReplicas: 2}, "b": {MaxReplicas: &most}}
	}
	const cannot = "no other cluster can take them "
	for name, test := range map[string]struct {
		total          int32
		clusters       map[string]v1alpha1.ReplicaPreference
		hosts          []Host
		want, stranded string
	}{
		"a cordoned cluster keeps its share":       {6, nil, []Host{cordoned("a", 3), running("b", 3)}, "3 3", ""},
		"it gets none of a higher total":           {10, nil, []Host{cordoned("a", 3), running("b", 3)}, "3 7", ""},
		"not even if nothing else can":             {10, nil, []Host{cordoned("a", 3), cordoned("b", 3)}, "3 3", ""},
		"it takes part in a lower total":           {4, nil, []Host{cordoned("a", 3), running("b", 3)}, "2 2", ""},
		"nothing fails over to it":                 {6, nil, []Host{cordoned("a", 3), unreachable("b", 3, time.Hour)}, "3 3", ""},
		"a drained one waits for its replacements": {6, nil, []Host{drained, running("b", 3)}, "0+3 6", ""},
		"its minimum does not hold it":             {6, limit(6), []Host{drained, running("b", 3)}, "0+3 6", ""},
		"another's maximum does":                   {6, limit(4), []Host{drained, running("b", 3)}, "2+1 4", cannot + "(b: replicas.clusters allows no more)"},
		"there is no other cluster":                {3, nil, []Host{drained}, "3", "it is placed in no other cluster that is in service"},
		"the others are cordoned or unreachable": {
			6, nil, []Host{drained, cordoned("b", 3), cordoned("c", 0), unreachable("d", 0, time.Minute)}, "3 3 0 0", cannot + "(b, c: cordoned; d: unreachable)",
		},
		"the other lacks a dependency": {6, nil, []Host{drained, other(func(h *Host) { h.Report.Blocked = "waits" })}, "3 3", cannot + "(b: a dependency is not met)"},
		"the other is suspended":       {6, nil, []Host{drained, other(func(h *Host) { h.Admission = Frozen })}, "3 3", cannot + "(b: suspended or leaving)"},
		"the other is full":            {6, nil, []Host{drained, other(func(h *Host) { h.Last.Capacity = &v1alpha1.Capacity{Replicas: 3} })}, "3 3", cannot + "(b: no room for more pods)"},
		"the other has just returned":  {6, nil, []Host{drained, other(func(h *Host) { h.Since = noon })}, "3 3 in 5m0s", cannot + "(b: has only just become reachable)"},
		"the other loses its room in mid-move": {
			6, limit(3), []Host{moving, other(func(h *Host) { h.Last = v1alpha1.Share{Replicas: new(int32(6)), Incoming: 3} })}, "3 3", cannot + "(b: replicas.clusters allows no more)",
		},
	} {
		shares := Apportion(Division{Now: noon, Rule: v1alpha1.Replicas{Total: test.total, Clusters: test.clusters}, Failover: &v1alpha1.Failover{}, Hosts: test.hosts})
		if got := describeShares(shares); got != test.want || shares.Of[0].Stranded != test.stranded {
			t.Errorf("%s: got %q and %q, want %q and %q", name, got, shares.Of[0].Stranded, test.want, test.stranded)
		}
	}
}

// The clusters start replicas at random speeds, while they are cordoned, drained and uncordoned at random.
func TestMaintenanceKeepsTheTotalReady(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		const total = 12
		hosts := []Host{running("a", 4), running("b", 4), running("c", 4)}
		rule := v1alpha1.Replicas{Total: total, Rebalance: rapid.Bool().Draw(t, "rebalance")}
		anyInService := false
		for step := range 80 {
			settling := step >= 40
			if !settling && rapid.IntRange(0, 2).Draw(t, "edit") == 0 {
				hosts[rapid.IntRange(0, 2).Draw(t, "host")].Maintenance = rapid.SampledFrom([]Maintenance{InService, Cordoned, Drained}).Draw(t, "to")
			}
			shares := Apportion(Division{Now: noon, Rule: rule, Hosts: hosts})
			for i, share := range shares.Of {
				host := hosts[i]
				anyInService = settling && (anyInService || host.Maintenance == InService)
				if host.Maintenance != InService && *share.Replicas > *host.Last.Replicas {
					t.Fatalf("step %d: %s gets more: %s", step, host.Name, describeShares(shares))
				}
				if step > 70 && anyInService && host.Maintenance == Drained && *share.Replicas > 0 {
					t.Fatalf("%s is not drained: %s", host.Name, describeShares(shares))
				}
			}
			advance(t, step, hosts, shares, total, settling)
		}
	})
}
