package integration

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/hub/shard"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/test/sandbox"
)

func lease(name string) *Object {
	return parse(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {namespace: %s, name: %s}}`, systemNamespace, name)
}

// slotHolders returns the replica that holds each slot.
func slotHolders() (table map[string]string) {
	if live := find(hub, lease("fedstack-shards")); live != nil {
		Expect(json.Unmarshal([]byte(live.GetAnnotations()["fedstack.io/slots"]), &table)).To(Succeed())
	}
	return table
}

func awaitShards(count int) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		table := slotHolders()
		g.Expect(table).To(HaveLen(128))
		g.Expect(sets.New(slices.Collect(maps.Values(table))...)).To(HaveLen(count))
	}).Should(Succeed())
}

// updatesBy counts the updates that a replica has made in clusters.
func updatesBy(replica *sandbox.Controller) (count int) {
	if match := regexp.MustCompile(`fedstack_writes_total{result="ok",verb="update"} (\d+)`).FindStringSubmatch(scrape(replica.Metrics)); match != nil {
		count, _ = strconv.Atoi(match[1])
	}
	return count
}

var _ = Describe("Several replicas", mainSpecs, func() {
	// Each version has a dependency across clusters, and so across shards.
	version := func(value string) []Member {
		schema := gatedMember("schema", value)
		schema.Placement = on(a)
		return []Member{schema, member(configMap("x", value), "schema")}
	}
	upgrade := func(stack *Stack, from, to string) {
		GinkgoHelper()
		setMembers(stack, version(to)...)
		awaitState(stack, c, v1alpha1.StateWaiting, "not ready in a")
		Expect(valuesOfX()).To(Equal(strings.TrimSpace(strings.Repeat(from+" ", 3))))
		openGate(a, "schema", to)
		awaitReady(stack)
	}

	It("elect one to act, which hands over as it stops", func() {
		first := startReplica("--leader-elect")
		stack := createStack("app", Spec{Placement: on(a, b, c)})
		upgrade(stack, "absent", "1")
		second := startReplica("--leader-elect")
		upgrade(stack, "1", "2")
		Expect([]int{updatesBy(first), updatesBy(second)}).To(Equal([]int{4, 0}))
		leader := func() string { return tree.String(get(hub, lease(shard.LeaderLease)).Object, "spec", "holderIdentity") }
		before := leader()
		first.Stop(syscall.SIGTERM)
		Expect(leader()).NotTo(Equal(before))
		upgrade(stack, "2", "3")
	})

	It("divide the clusters, take over from one that is frozen, and stand down for one that is not sharded", runsLong, func() {
		first := startReplica("--sharded")
		awaitShards(1)
		firstName := slotHolders()["0"]
		second := startReplica("--sharded")
		awaitShards(2)
		stack := createStack("app", Spec{Placement: on(a, b, c)})
		upgrade(stack, "absent", "1")
		upgrade(stack, "1", "2")
		expected := 0
		for _, cluster := range []string{"a", "a", "b", "c"} {
			if slotHolders()[bindings.SlotOf(cluster)] == firstName {
				expected++
			}
		}
		Expect([]int{updatesBy(first), updatesBy(second)}).To(Equal([]int{expected, 4 - expected}))

		By("freezing the leader, which must not write when it thaws")
		Expect(first.Signal(syscall.SIGSTOP)).To(Succeed())
		DeferCleanup(func() { _ = first.Signal(syscall.SIGCONT) })
		awaitShards(1)
		upgrade(stack, "2", "3")
		logs := []writeLog{recordWrites(a), recordWrites(b), recordWrites(c)}
		Expect(first.Signal(syscall.SIGCONT)).To(Succeed())
		Eventually(first.Exited()).Should(BeClosed())
		for _, log := range logs {
			Expect(log.all()).To(BeEmpty())
		}

		third := startReplica("--sharded")
		awaitShards(2)
		plain := startReplica("--leader-elect")
		Expect(third.Signal(syscall.SIGSTOP)).To(Succeed())
		DeferCleanup(func() { _ = third.Signal(syscall.SIGCONT) })
		second.Stop(syscall.SIGTERM)
		Eventually(scrape).WithArguments(plain.Metrics).Should(ContainSubstring("fedstack_stacks"))
		Expect(third.Signal(syscall.SIGCONT)).To(Succeed())
		// Until it sees the new leader, the shard is still the one that may write.
		Eventually(slotHolders).Should(BeEmpty())
		upgrade(stack, "3", "4")
		Expect([]int{updatesBy(plain), updatesBy(third), len(slotHolders())}).To(Equal([]int{4, 0, 0}))
	})
})
