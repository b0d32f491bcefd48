package integration

import (
	"encoding/json"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"fedstack.io/fedstack/apis/v1alpha1"
	fleetview "fedstack.io/fedstack/internal/view/fleet"
	"fedstack.io/fedstack/test/sandbox"
)

var _ = Describe("The fleet in a terminal", func() {
	It("has one entry for a root cause, with all that it blocks, for a tenant who may only view", func() {
		ns = newNamespace("tenant")
		grantTenantRoles()
		db := createStack("db", Spec{Placement: on(a, b), Members: []Member{member(deployment("db", "db:"+sandbox.MissingTag))}})
		createStack("web", Spec{Placement: on(a, b), Dependencies: onStack("db"), Members: []Member{member(configMap("web", "1"))}})
		awaitReady(createStack("docs", Spec{Placement: on(c), Members: []Member{member(configMap("docs", "1"))}}))

		Eventually(func() (report fleetview.Report, err error) {
			printed, err := tryRun("fedstackctl status -o json --as "+viewer+" -n "+ns, "")
			if err == nil {
				err = json.Unmarshal([]byte(printed), &report)
			}
			return report, err
		}).Should(And(HaveField("Stacks", HaveLen(3)), HaveField("Problems", ConsistOf(And(
			HaveField("Reason", BeEquivalentTo(v1alpha1.CauseImagePull)),
			HaveField("Sources", ConsistOf(And(HaveField("Stack", "db"), HaveField("Clusters", []string{"a", "b"})))),
			HaveField("Blocked", ConsistOf(And(HaveField("Stack", "web"), HaveField("Clusters", []string{"a", "b"})))),
		)))))
		Expect(runAs(viewer, "", "status")).To(And(ContainSubstring("cannot pull image db:missing"), ContainSubstring("Correct the image"), Not(ContainSubstring("docs"))))
		Expect(runAs(viewer, "", "status --cluster c --all")).To(And(ContainSubstring("docs"), Not(ContainSubstring("db:missing"))))
		Expect(runAs(viewer, "", "status --cluster typo")).To(ContainSubstring("for cluster typo. Check its name"))
		Expect(runAs(viewer, "", "status -A")).To(HaveSuffix("[exit 1]"))
		Expect(quietCtl("status -A --all")).To(ContainSubstring(ns + "/db"))
		Expect(runAs(viewer, "", "graph -o mermaid")).To(MatchRegexp(`(?s)n0\[.*db.*n2\[.*web.*n0 --> n2`))
		Expect(runAs(viewer, "", "clusters")).To(MatchRegexp(`^NAME +STATE +VERSION +LABELS\na +Ready +v1\..*\nb +Ready .*\nc +Ready .*\n\[exit 0\]$`))

		By("watching until it is fixed")
		watching := startCtl("status --watch --as " + viewer)
		Eventually(watching.out).Should(gbytes.Say("db:missing"))
		setMembers(db, member(deployment("db", "db:1")))
		Eventually(watching.out).Should(gbytes.Say("3 ready, 0 problems"))
	})
})
