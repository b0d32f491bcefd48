package scheduler

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/test/testkit"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// running returns a host whose replicas are all ready.
func running(name string, share int32) Host {
	host := Host{Name: name, Current: true, Last: v1alpha1.Share{Replicas: &share}, Report: &v1alpha1.WorkloadStatus{Ready: &share}}
	if share > 0 {
		host.Report.Replicas = &share
	}
	return host
}

func unreachable(name string, share int32, since time.Duration) Host {
	return Host{Name: name, Unreachable: true, Since: noon.Add(-since), Last: v1alpha1.Share{Replicas: &share}}
}

func changed(host Host, change func(*Host)) Host {
	change(&host)
	return host
}

// describeShares writes each share as STAYING+OUTGOING, and an undecided share as a question mark.
func describeShares(shares Shares) string {
	var all []string
	for _, share := range shares.Of {
		word := "?"
		if share.Replicas != nil {
			word = strings.TrimSuffix(fmt.Sprint(*share.Replicas-share.Outgoing, "+", share.Outgoing), "+0")
		}
		all = append(all, word)
	}
	if !shares.Recheck.IsZero() {
		all = append(all, "in", shares.Recheck.Sub(noon).String())
	}
	return strings.Join(all, " ")
}

func TestApportion(t *testing.T) {
	blocked := func(h *Host) { h.Report.Blocked = "waits" }
	unapplied := func(h *Host) { h.Report = &v1alpha1.WorkloadStatus{Blocked: "waits", Ready: new(int32)} }
	unschedulable := func(ago time.Duration) func(*Host) {
		return func(h *Host) {
			h.Report.Ready, h.Report.Unschedulable, h.Report.UnschedulableSince = new(int32(1)), 2, &metav1.Time{Time: noon.Add(-ago)}
		}
	}
	for name, test := range map[string]struct {
		rebalance bool
		hosts     []Host
		want      string
	}{
		"running replicas stay":                     {false, []Host{running("a", 6), running("b", 0)}, "6 0"},
		"with rebalance they wait for new ones":     {true, []Host{running("a", 6), running("b", 0)}, "3+3 3"},
		"a lower total acts at once":                {false, []Host{running("a", 5), running("b", 5)}, "3 3"},
		"nothing is decided before all report":      {true, []Host{running("a", 1), {Name: "b"}}, "1 ?"},
		"a share is set aside for a later stage":    {false, []Host{running("a", 0), {Name: "b", Admission: Expected}}, "3 3"},
		"a blocked cluster gets none":               {true, []Host{running("a", 0), changed(running("b", 0), blocked)}, "6 0"},
		"all clusters are blocked":                  {true, []Host{changed(running("a", 0), blocked), changed(running("b", 0), blocked)}, "3 3"},
		"a blocked cluster keeps running replicas":  {true, []Host{running("a", 3), changed(running("b", 3), blocked)}, "3 3"},
		"a blocked cluster loses an unused share":   {false, []Host{running("a", 3), changed(running("b", 3), unapplied)}, "6 0"},
		"an unused share is kept for BlockedAfter":  {false, []Host{changed(running("a", 3), func(h *Host) { h.Report.UnblockedAt = &metav1.MicroTime{Time: noon} }), changed(running("b", 3), unapplied)}, "3 3 in 10s"},
		"unschedulable pods get a minute":           {false, []Host{running("a", 3), changed(running("b", 3), unschedulable(time.Second))}, "3 3 in 59s"},
		"unschedulable replicas then move":          {false, []Host{running("a", 3), changed(running("b", 3), unschedulable(time.Hour))}, "5 1"},
		"failover waits for its delay":              {false, []Host{running("a", 3), unreachable("b", 3, time.Minute)}, "3 3 in 4m0s"},
		"failover then moves the share":             {false, []Host{running("a", 3), unreachable("b", 3, time.Hour)}, "6 0+3"},
		"no failover if all are unreachable":        {true, []Host{unreachable("a", 6, time.Hour), unreachable("b", 0, time.Hour)}, "6 0"},
		"no failover while clusters reconnect":      {false, []Host{changed(running("a", 3), func(h *Host) { h.Since = noon }), unreachable("b", 3, time.Hour)}, "3 3 in 5m0s"},
		"a reconnected cluster must stay reachable": {true, []Host{running("a", 6), changed(running("b", 0), func(h *Host) { h.Since = noon })}, "6 0 in 5m0s"},
		"a cluster with no report is left alone":    {true, []Host{running("a", 0), {Name: "b", Unreachable: true}}, "6 ?"},
	} {
		shares := Apportion(Division{Now: noon, Rule: v1alpha1.Replicas{Total: 6, Rebalance: test.rebalance}, Failover: &v1alpha1.Failover{}, Hosts: test.hosts})
		if got := describeShares(shares); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

// advance gives each host its share, and fails unless the total stays ready. A host that reports has started one more
// replica. All do while settling, and otherwise some at random.
func advance(t *rapid.T, step int, hosts []Host, shares Shares, total int32, settling bool) {
	var ready, targets int32
	for i, share := range shares.Of {
		host := &hosts[i]
		host.Current = host.Current && *share.Replicas == *host.Last.Replicas
		host.Last = share
		if settling || rapid.Bool().Draw(t, "report") {
			host.Current, host.Report = true, &v1alpha1.WorkloadStatus{Replicas: share.Replicas, Ready: new(min(*share.Replicas, *host.Report.Ready+1))}
		}
		ready, targets = ready+min(*host.Report.Ready, *share.Replicas), targets+*share.Replicas-share.Outgoing
	}
	if ready < total || targets != total {
		t.Fatalf("step %d: %d are ready, with shares %s", step, ready, describeShares(shares))
	}
}

// The clusters start replicas at random speeds, while the weights keep changing.
func TestRebalancingKeepsTheTotalReadyAndConverges(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		const total = 12
		hosts := []Host{running("a", total), running("b", 0), running("c", 0)}
		rule := v1alpha1.Replicas{Total: total, Rebalance: true}
		for step := range 80 {
			settling := step >= 40
			if !settling && rapid.IntRange(0, 3).Draw(t, "edit") == 0 {
				weight := rapid.Int32Range(0, 4)
				rule.Clusters = map[string]v1alpha1.ReplicaPreference{"a": {Weight: new(weight.Draw(t, "a"))}, "b": {Weight: new(weight.Draw(t, "b"))}, "c": {}}
			}
			shares := Apportion(Division{Now: noon, Rule: rule, Hosts: hosts})
			for i, share := range shares.Of {
				host := hosts[i]
				if step > 70 && (*share.Replicas != *host.Last.Replicas || share.Outgoing+share.Incoming > 0) {
					t.Fatalf("%s has not settled: %s", host.Name, describeShares(shares))
				}
			}
			advance(t, step, hosts, shares, total, settling)
		}
	})
}
