package browser

import (
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"fedstack.io/fedstack/test/sandbox"
)

// apply makes a stack in the namespace team for the length of a spec.
func apply(name, spec string) {
	GinkgoHelper()
	Expect(tryRun(`{apiVersion: fedstack.io/v1alpha1, kind: FederatedStack, metadata: {name: `+name+`}, spec: `+spec+`}`, "kubectl apply -n team -f -")).Error().NotTo(HaveOccurred())
	DeferCleanup(run, "kubectl delete -n team --ignore-not-found fstack/"+name)
}

var _ = Describe("The actions", func() {
	It("pause, resume, approve and undo a rollout, but only at the revision shown", func() {
		open(adminURL, "/stacks/blog/blog/rollout")
		Eventually(text(".stage")).Should(MatchRegexp(`^canary Complete 1 of 1 updated eu Ready at 2\|prod AwaitingApproval 0 of 2 updated · needs approval ap Pending at 1 us Pending at 1$`))
		Expect(text(section("History") + " tbody tr")()).To(MatchRegexp(`^2 .* eu Rename the blog .*\|1 .* Complete .* ap, us First release`))
		Eventually(text(".difference .added, .difference .removed")).Should(ContainSubstring("- title: Notes|+ title: Field notes"))
		Expect(text(section("Difference"))()).To(And(ContainSubstring("Secret blog/key"), Not(ContainSubstring("opensesame"))))
		lookAt("rollout")
		phase := field("blog", "blog", ".status.rollout.phase")

		By("doing nothing when the dialog is dismissed")
		click("main button", "Approve prod")
		Eventually(text("dialog[open]")).Should(ContainSubstring("Revision 2 goes on to the clusters of stage prod"))
		screenshot("confirm")
		do(chromedp.KeyEvent(kb.Enter))
		Eventually(text("dialog[open]")).Should(BeEmpty())

		act("Pause rollout", "at revision 2")
		Eventually(phase).Should(Equal("Paused"))
		act("Resume rollout", "Revision 2 goes on")
		Eventually(phase).Should(Equal("AwaitingApproval"))

		By("refusing an approval that a new revision has overtaken")
		click("main button", "Approve prod")
		editBlog("Lab notes", "Rename it again")
		Eventually(text("h1")).Should(ContainSubstring("Revision 3"))
		click("dialog button", "Confirm")
		Eventually(text("dialog [role=alert]")).Should(ContainSubstring("shown at revision 2, and is now at revision 3: nothing was done"))
		Expect(field("blog", "blog", ".metadata.annotations")()).NotTo(ContainSubstring("approved"))
		click("dialog button", "Close")

		act("Approve prod", "Revision 3 goes on")
		Expect(text("[role=status]")()).To(Equal("Stack blog: revision 3 is approved for stage prod"))
		Eventually(text(".stage .badge")).Should(Equal("Complete|Complete"))

		act("Undo to revision 1", "goes back to revision 1")
		Eventually(text("h1")).Should(ContainSubstring("RolledBack"))
		Eventually(tryRun).WithArguments("", "kubectl --context us -n blog get configmap site -o jsonpath={.data.title}").Should(Equal("Notes"))
		act("Start revision 3 again", "goes through all stages again")
		Eventually(phase).Should(Equal("AwaitingApproval"))

		By("comparing other revisions")
		click("main a", "Compare with 1")
		Eventually(text(".difference .added")).Should(ContainSubstring("+ title: Field notes"))
	})

	It("suspend and resume a stack, in all clusters and in one", func() {
		apply("docs", `{placement: {clusters: [{name: ap}, {name: eu}]}, members: [{name: page, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: page}}}]}`)
		open(adminURL, "/stacks/team/docs?cluster=eu")
		clusters := text(".picker a.cell")
		Eventually(clusters).Should(Equal("ap Ready|eu Ready"))
		act("Suspend in eu", "deleted in eu until you resume")
		Eventually(clusters).Should(Equal("eu Suspended|ap Ready"))
		act("Resume in eu", "Pending changes are applied")
		Eventually(clusters).Should(Equal("ap Ready|eu Ready"))
		act("Suspend", "in any cluster")
		Eventually(clusters).Should(Equal("ap Suspended|eu Suspended"))
		act("Resume", "Pending changes are applied")
		Eventually(clusters).Should(Equal("ap Ready|eu Ready"))
	})

	It("retry a failed Job", func() {
		apply("import", `{placement: {clusters: [{name: eu}]}, members: [{name: load, template: {apiVersion: batch/v1, kind: Job, metadata: {name: load},
  spec: {backoffLimit: 0, template: {metadata: {annotations: {`+sandbox.PodAnnotation+`: `+sandbox.PodFail+`}}, spec: {restartPolicy: Never, containers: [{name: load, image: load}]}}}}}]}`)
		open(adminURL, "/stacks/team/import")
		Eventually(text("h1")).Should(ContainSubstring("Failed"))
		const getUID = "kubectl --context eu -n team get job load -o jsonpath={.metadata.uid}"
		first := run(getUID)
		act("Retry", "Failed Jobs run again")
		Expect(text("[role=status]")()).To(Equal("Stack import: retrying load in eu"))
		Eventually(tryRun).WithArguments("", getUID).ShouldNot(Equal(first))
	})
})
