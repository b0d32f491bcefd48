package integration

import (
	"encoding/json"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/hub/leftovers"
)

var _ = Describe("Cleaning up", mainSpecs, func() {
	// listed returns the spec's own leftovers in cluster b, with a star on those that were kept.
	listed := func() (names []string) {
		var found []leftovers.Leftover
		Expect(json.Unmarshal([]byte(run("fedstackctl leftovers --cluster b -o json")), &found)).To(Succeed())
		for _, one := range slices.DeleteFunc(found, func(one leftovers.Leftover) bool { return one.Namespace != ns }) {
			names = append(names, one.Name+map[bool]string{true: "*"}[one.Kept])
		}
		return names
	}

	It("abandons a dead cluster, and finds what was left there when it returns", func() {
		kept := member(configMap("kept", "1"))
		kept.OnRemoval = v1alpha1.RemovalKeep
		create(b, configMap("found", "1"))
		stack := createStack("app", Spec{Placement: on(a, b), Members: []Member{member(deployment("web", "web")), adoptingMember(configMap("found", "1")), kept}})
		staying := createStack("staying", Spec{Placement: on(b), Members: []Member{member(configMap("live", "1"))}})
		awaitReady(stack, staying)
		setMembers(stack, stack.Spec.Members[:2]...)
		awaitReady(stack)
		Expect(listed()).To(ConsistOf("kept*"))
		_, err := tryRun("fedstackctl abandon app --cluster b -n "+ns, "")
		Expect(err).To(MatchError(ContainSubstring("nothing to abandon")))

		stopCluster(b)
		deleteStack(stack)
		awaitState(stack, b, v1alpha1.StateUnreachable)
		awaitState(staying, b, v1alpha1.StateUnreachable)
		Expect(run("fedstackctl abandon --cluster b")).To(containAll([]string{ns + "/app in b abandoned", ns + "/staying in b is still placed"}))
		awaitGone(stack)
		_, err = tryRun("fedstackctl leftovers", "")
		Expect(err).To(MatchError(ContainSubstring("cluster b was not fully searched")))

		startCluster(b)
		awaitReady(staying)
		Expect(listed()).To(ConsistOf("web", "found", "kept*"))
		Expect(run("fedstackctl leftovers --cluster b")).To(MatchRegexp(`b +ConfigMap +%[1]s +kept +%[1]s/app +kept on purpose`, ns))
		_, err = tryRun("fedstackctl leftovers --cluster b --delete", "")
		Expect(err).To(MatchError(ContainSubstring("nothing was removed")))
		get(b, deployment("web", ""))

		_, err = tryRun("fedstackctl leftovers --cluster b --delete", "y\n")
		Expect(err).NotTo(HaveOccurred())
		Expect(listed()).To(ConsistOf("found*", "kept*"))
		Expect(find(b, deployment("web", ""))).To(BeNil())

		By("waiting for the cluster again, now that it is back")
		deleteStack(staying)
		awaitGone(staying)
		Expect(valueOf(b, "live")).To(Equal("absent"))
	})

	It("removes a cluster's stacks in order with unjoin --cleanup", func() {
		rejoinAfterwards(c)
		labelClusters(a, c)
		base := createStack("base", Spec{Placement: onLabelled(), Members: []Member{member(configMap("x", "1"))}})
		app := createStack("app", Spec{Placement: on(c), Dependencies: onStack("base"), Members: []Member{member(configMap("y", "1"))}})
		awaitReady(base, app)
		log, removeFinalizer := recordWrites(c), addFinalizer(c, configMap("y", ""))
		_, err := tryRun("fedstackctl unjoin c --cleanup --timeout 1s", "")
		Expect(err).To(MatchError(ContainSubstring("still has " + ns + "/app")))
		get(hub, kubeFedCluster("c"))

		removeFinalizer()
		run("fedstackctl unjoin c --cleanup")
		Expect(log.deleted()).To(Equal([]string{"y", "x"}))
		Expect(find(hub, kubeFedCluster("c"))).To(BeNil())
		get(c, namespace(ns))
		Expect(valueOf(a, "x")).To(Equal("1"))
	})
})
