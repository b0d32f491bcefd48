package upgrade

import (
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"fedstack.io/fedstack/test/sandbox"
)

// legacyHealthRelease is the last release with the legacy health rules.
const legacyHealthRelease = "0b4e0e0c7e30b712cfa7e7965600b714224962eb"

var _ = Describe("A health verdict that an upgrade changes", func() {
	field := func(object, path string) string {
		return run("kubectl", "get -n health "+object+" -o jsonpath={"+path+"}")
	}
	setPhase := func(database, phase string) {
		run("kubectl", "patch database "+database+` -n health --context a --subresource status --type merge -p {"status":{"replicas":2,"phase":"`+phase+`"}}`)
	}
	setValue := func(value, rollout string) {
		run("kubectl", `patch fstack soaking -n health --type json -p [{"op":"replace","path":"/spec/members/0/template/data/value","value":"`+
			value+`"},{"op":"add","path":"/spec/rollout","value":`+rollout+`}]`)
	}

	It("shows, but fails no stage and moves no replica until the next revision", func() {
		if err := sandbox.FindCommit(ctx, checkout, legacyHealthRelease); err != nil {
			Skip(err.Error())
		}
		released, err := buildRelease(ctx, checkout, legacyHealthRelease)
		Expect(err).NotTo(HaveOccurred())
		startFleet()
		run(released.cli(), "init")
		run(released.cli(), "join a --labels ring=canary")
		run(released.cli(), "join b")
		controller, err := fleet.StartReplica(ctx, sandbox.Replica{Program: released.controller(), Flags: controllerFlags})
		Expect(err).NotTo(HaveOccurred())
		run("kubectl", "apply -f testdata/health.yaml")
		awaitReady("health/soaking")

		By("soaking a revision over objects that have failed unnoticed")
		const rollout = `{"onFailure":"Rollback","stages":[{"name":"canary","clusterSelector":{"matchLabels":{"ring":"canary"}},"soak":"1h"}]}`
		setPhase("own", "Failed")
		setPhase("divided", "Failed")
		// This comes before the soak, because it briefly takes away the status that the soaking stack depends on.
		awaitReconcile()
		awaitReady("health/divided")
		awaitReady("health/soaking")
		setValue("2", rollout)
		Eventually(field).WithArguments("fstack/soaking", ".status.rollout.phase").Should(Equal("Soaking"))
		shares := field("sbind/divided.a", ".status.workloads") + field("sbind/divided.a", ".spec")
		controller.Stop(syscall.SIGTERM)
		Expect(field("fstack/soaking", ".status.rollout.phase")).To(Equal("Soaking"))
		sinceUpgrade := auditFromNow()

		By("upgrading")
		run("fedstackctl", "init")
		Expect(fleet.StartController(ctx, controllerFlags...)).To(Succeed())
		Eventually(field).WithArguments("fstack/soaking", ".status.rollout.message").Should(ContainSubstring("has phase Failed"))
		Eventually(reasons).Should(HaveKeyWithValue("health/divided", "Progressing"))
		run("kubectl", `patch fstack soaking -n health --type merge -p {"spec":{"rollout":{"progressDeadline":"1ms"}}}`)
		Eventually(reasons).ShouldNot(ContainElement("not observed"))
		Expect(field("fstack/soaking", ".status.rollout.phase")).To(Equal("RollingOut"))
		Expect(field("sbind/divided.a", ".status.workloads") + field("sbind/divided.a", ".spec")).To(Equal(shares))

		By("going on once its own object is well, whatever it depends on")
		setPhase("own", "Running")
		Eventually(field).WithArguments("fstack/soaking", ".status.rollout.phase").Should(Equal("Soaking"))
		Expect(sinceUpgrade.writes()).NotTo(ContainElement(Not(ContainSubstring("databases"))))

		By("acting on the verdict at the next revision")
		setPhase("own", "Failed")
		setValue("3", rollout)
		Eventually(field).WithArguments("fstack/soaking", ".status.rollout.phase").Should(Equal("RolledBack"))
	})
})
