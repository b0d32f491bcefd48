package upgrade

import (
	"fmt"
	"os"
	"slices"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/test/sandbox"
)

// steered is the namespace of the stacks that specs act on. Those elsewhere are left alone until the last teardown.
const steered = "steered"

// Commands for kubectl.
const (
	resumeSuspended        = `patch fstack suspended -n steered --type merge --patch {"spec":{"suspend":false}}`
	removeLeavingFinalizer = `patch configmap leaving-web -n steered --context b --patch {"metadata":{"finalizers":null}}`
)

// createChart is a command for fedstackctl.
const createChart = "create chart -n steady -f testdata/chart.yaml --clusters a"

var controllerFlags = []string{"--cluster-probe-period=1s"}

// leftUnready has the Ready reason that the release gives each stack that does not converge.
var leftUnready = map[string]string{
	"steady/failed":      string(v1alpha1.StateFailed),
	"steady/invalid":     v1alpha1.ReasonInvalidSpec,
	"steady/rolled-back": string(v1alpha1.RolloutRolledBack),
	"steered/gated":      string(v1alpha1.RolloutAwaitingApproval),
	"steered/leaving":    string(v1alpha1.StateRemoving),
	"steered/no-source":  v1alpha1.ReasonWaitingForSource,
	"steered/suspended":  string(v1alpha1.StateSuspended),
	"steered/waiting":    string(v1alpha1.StateWaiting),
}

// awaitLeftUnready ignores the follower, because one release lets it go ahead and the next blocks it.
func awaitLeftUnready() {
	GinkgoHelper()
	Eventually(func() map[string]string {
		found := unready()
		delete(found, "steered/follower")
		return found
	}).Should(Equal(leftUnready))
}

// storeStacks installs a release, and runs it until stacks of every sort are at rest. It returns that
// release's metrics, and leaves its controller stopped.
func storeStacks(released release) sets.Set[string] {
	run(released.cli(), "init")
	run(released.cli(), "join a --labels ring=canary,region=eu")
	run(released.cli(), "join b --labels ring=prod,region=us")
	controller, err := fleet.StartReplica(ctx, sandbox.Replica{Program: released.controller(), Flags: controllerFlags})
	if controller != nil {
		defer controller.Stop(syscall.SIGTERM)
	}
	Expect(err).NotTo(HaveOccurred())

	By("completing the first revisions")
	for _, cluster := range fleet.Clusters {
		run("kubectl", "apply -f testdata/existing.yaml --context "+cluster.Name)
	}
	run("kubectl", "apply -f testdata/steady.yaml -f testdata/steered.yaml")
	run(released.cli(), createChart)
	helm, err := fleet.Tool(ctx, "helm", "helm")
	Expect(err).NotTo(HaveOccurred())
	templated := run(helm, "template web "+webChart+" --namespace "+steered)
	Expect(fleet.Run(ctx, templated, released.cli(), "create", "web", "-n", steered, "-f", "-", "--clusters", "a,b")).Error().NotTo(HaveOccurred())
	Eventually(reasons).Should(HaveKeyWithValue("steered/gated", string(v1alpha1.RolloutAwaitingApproval)))
	run(released.cli(), "rollout approve gated -n steered")
	Eventually(unready).Should(Equal(map[string]string{"steady/failed": string(v1alpha1.StateFailed)}))

	By("leaving changes unfinished")
	run("kubectl", "apply -f testdata/edits.yaml")
	run("kubectl", "delete configmap no-source -n steered")
	run("kubectl", `patch configmap leaving-web -n steered --context b --patch {"metadata":{"finalizers":["example.com/cleanup"]}}`)
	run("kubectl", "delete fstack leaving -n steered --wait=false")
	awaitReady("steady/rolled-back")
	run(released.cli(), "rollout undo rolled-back -n steady --to-revision 1")
	awaitLeftUnready()
	Eventually(values).WithArguments("leaving-db").Should(HaveExactElements("absent", "1"))
	Eventually(bindings).ShouldNot(ContainElement(HaveField("Name", "leaving.a")))
	Eventually(values).WithArguments("gated").Should(HaveExactElements("2", "1"))
	Eventually(instances).WithArguments("batch/v1", "Job", client.InNamespace(steered)).Should(HaveEach(ContainSubstring("/web-")))
	Eventually(instances).WithArguments("v1", "Pod", client.InNamespace(steered)).Should(HaveEach(ContainSubstring("/web-")))
	Eventually(federatedCopies).Should(HaveLen(2))
	awaitReconcile()
	awaitLeftUnready()
	return scrape(Default, controller)
}

// federatedCopies lists the copies of the FederatedConfigMap in the clusters.
func federatedCopies() []string {
	GinkgoHelper()
	return instances("v1", "ConfigMap", client.MatchingLabels{"app": "federated"})
}

// snapshot is what an upgrade alone must not change.
type snapshot struct {
	reasons    map[string]string
	revisions  map[string][]v1alpha1.RevisionStatus
	secrets    map[string]types.UID
	bindings   map[string]bindingVersion
	pods, jobs []string
}

type bindingVersion struct {
	UID        types.UID
	Generation int64
	Spec       v1alpha1.StackBindingSpec
}

// takeSnapshot takes history and bindings only from the stacks that are ready.
func takeSnapshot() snapshot {
	GinkgoHelper()
	s := snapshot{
		revisions: map[string][]v1alpha1.RevisionStatus{}, secrets: revisionSecrets(), bindings: map[string]bindingVersion{},
		reasons: reasons(), pods: instances("v1", "Pod"), jobs: instances("batch/v1", "Job"),
	}
	ready := sets.New[string]()
	for _, stack := range stacks() {
		if meta.IsStatusConditionTrue(stack.Status.Conditions, v1alpha1.ConditionReady) {
			ready.Insert(nameOf(&stack))
			s.revisions[nameOf(&stack)] = stack.Status.History
		}
	}
	for _, binding := range bindings() {
		if ready.Has(binding.Namespace + "/" + binding.Spec.Stack) {
			s.bindings[nameOf(&binding)] = bindingVersion{UID: binding.UID, Generation: binding.Generation, Spec: binding.Spec}
		}
	}
	return s
}

// describeUpgrade has the checkout take over from a release. The specs that expect no change come
// first, and each of the others acts on stacks of its own.
func describeUpgrade(released *release) {
	Describe("take over running stacks", func() {
		var (
			releasedMetrics sets.Set[string]
			before          snapshot
			sinceUpgrade    auditLog
			logged          int
		)
		BeforeAll(func() {
			releasedMetrics = storeStacks(*released)
			before, sinceUpgrade, logged = takeSnapshot(), auditFromNow(), len(controllerLog())

			By("upgrading")
			run("fedstackctl", "init")
			Expect(fleet.StartController(ctx, controllerFlags...)).To(Succeed())
			// What the first reconcile reports can change what is scheduled, which the second then acts on.
			awaitReconcile()
			awaitReconcile()
		})
		JustAfterEach(func() {
			if CurrentSpecReport().Failed() {
				GinkgoWriter.Println(run("kubectl", "get fstack,sbind --all-namespaces"))
			}
		})

		It("with each in the state that it had", func() {
			Eventually(reasons).Should(BeComparableTo(before.reasons))
		})

		It("with no write to a cluster", func() {
			Expect(sinceUpgrade.writes()).To(BeEmpty())
		})

		It("with no new revision", func() {
			Expect(before.secrets).NotTo(BeEmpty())
			Expect(revisionSecrets()).To(BeComparableTo(before.secrets))
			Expect(takeSnapshot().revisions).To(BeComparableTo(before.revisions))
		})

		It("with no binding of a converged stack rewritten", func() {
			Expect(before.bindings).NotTo(BeEmpty())
			Expect(takeSnapshot().bindings).To(BeComparableTo(before.bindings))
		})

		It("with no pod restarted and no Job run again", func() {
			now := takeSnapshot()
			Expect(now.pods).To(And(Not(BeEmpty()), ConsistOf(before.pods)))
			Expect(now.jobs).To(And(Not(BeEmpty()), ConsistOf(before.jobs)))
			// A second run of a Job with a TTL may be gone already.
			Expect(sinceUpgrade.writes()).NotTo(ContainElement(ContainSubstring(" jobs ")))
		})

		It("and run the same create again, which adds only the delete hook that the release left out", func() {
			Expect(run("fedstackctl", createChart)).To(HaveSuffix("configured: 5 objects in 5 members, 1 bundle"))
			awaitReady("steady/chart")
			awaitReconcile()
			Expect(sinceUpgrade.writes()).To(BeEmpty())
		})

		It("and finish a rollout once it is approved", func() {
			Expect(values("gated")).To(HaveExactElements("2", "1"))
			run("fedstackctl", "rollout approve gated -n steered")
			awaitReady("steered/gated")
			awaitReady("steered/follower")
			Expect(values("gated")).To(HaveExactElements("2", "2"))
			Expect(values("gated-old")).To(HaveExactElements("absent", "absent"))
			Expect(values("follower")).To(HaveExactElements("2", "2"))
		})

		It("and undo to a revision that the release stored", func() {
			Expect(values("undone")).To(HaveExactElements("2", "2"))
			run("fedstackctl", "rollout undo undone -n steered --to-revision 1")
			Eventually(values).WithArguments("undone").Should(HaveExactElements("1", "1"))
			Eventually(values).WithArguments("undone-new").Should(HaveExactElements("absent", "absent"))
		})

		It("and finish a teardown", func() {
			Expect(values("leaving-db")).To(HaveExactElements("absent", "1"))
			run("kubectl", removeLeavingFinalizer)
			Eventually(reasons).ShouldNot(HaveKey("steered/leaving"))
			Expect(values("leaving-db")).To(HaveExactElements("absent", "absent"))
		})

		DescribeTable("and apply a revision that waited", func(stack string, kubectlCommands ...string) {
			Expect(values(stack)).To(HaveExactElements("1", "1"))
			for _, command := range kubectlCommands {
				run("kubectl", command)
			}
			awaitReady("steered/" + stack)
			Expect(values(stack)).To(HaveExactElements("2", "2"))
		},
			Entry("for an object in the clusters", "waiting",
				"create configmap awaited -n steered --context a", "create configmap awaited -n steered --context b"),
			Entry("for its source", "no-source", "create configmap no-source -n steered --from-literal value=2"),
			Entry("to be resumed", "suspended", resumeSuspended),
		)

		It("and remember a finished Job through the next revision", func() {
			sinceEdit := auditFromNow()
			run("kubectl", `patch fstack migrated -n steered --type json --patch [{"op":"replace","path":"/spec/members/1/template/data/value","value":"2"}]`)
			awaitReady("steered/migrated")
			Expect(values("migrated")).To(HaveExactElements("2", "2"))
			Expect(sinceEdit.writes()).NotTo(ContainElement(ContainSubstring(" jobs ")))
		})

		It("and run upgrade hooks from the next revision on, keeping what that leaves out", func() {
			sinceEdit := auditFromNow()
			run("kubectl", `patch fstack hooked -n steered --type json --patch [{"op":"replace","path":"/spec/members/0/template/data/value","value":"2"}]`)
			awaitReady("steered/hooked")
			Expect(values("hooked")).To(HaveExactElements("2", "2"))
			Expect(sinceEdit.writes()).To(And(ContainElement(ContainSubstring("on-upgrade")), Not(ContainElement(ContainSubstring("on-install")))))
			for _, cluster := range fleet.Clusters {
				Expect(run("kubectl", "delete configmap -n steered -o name -l "+v1alpha1.KeptLabel+" --context "+cluster.Name)).To(Equal("configmap/hooked-test"))
			}
		})

		It("and turn the output of helm template into a chart, with the same objects and pods, and no install hook", func() {
			identities := func() []string {
				named := client.MatchingFields{"metadata.namespace": steered, "metadata.name": "web"}
				return slices.Concat(instances("v1", "Secret", named), instances("v1", "ConfigMap", named), instances("apps/v1", "Deployment", named),
					instances("v1", "Pod", client.InNamespace(steered), client.MatchingLabels{"app": "web"}))
			}
			templated, templatedPasswords, sinceEdit := identities(), passwords(), auditFromNow()
			Expect(templated).To(HaveLen(8))
			run("fedstackctl", "create web -n steered --chart "+webChart+" --set value=2 --clusters a,b")
			Eventually(values).WithArguments("web").Should(HaveExactElements("2", "2"))
			awaitReady("steered/web")
			Expect(identities()).To(ConsistOf(templated))
			Expect(passwords()).To(Equal(templatedPasswords))
			Expect(sinceEdit.writes()).To(And(ContainElement(HaveSuffix("patch jobs steered/web-pre-upgrade")), Not(ContainElement(HaveSuffix("-install")))))
		})

		It("and repair what the release applied", func() {
			run("kubectl", `patch configmap drifted -n steered --context a --patch {"data":{"value":"edited"}}`)
			Eventually(values).WithArguments("drifted").Should(HaveExactElements("1", "1"))
		})

		// This catches a write that comes on a timer, or with a change to another stack.
		It("and meanwhile leave all the others alone", func() {
			awaitReconcile()
			Expect(sinceUpgrade.writes()).NotTo(ContainElement(Not(ContainSubstring(" " + steered + "/"))))
			Expect(fleet.Run(ctx, "", "kubectl", "delete", "configmap", "protected", "-n", "steady", "--context", "a")).
				Error().To(MatchError(ContainSubstring("steady/protected")))
		})

		It("and tear them all down, restoring the objects that they shared", func() {
			// These two would block the teardown, if a focus has left out the specs that deal with them.
			run("kubectl", resumeSuspended)
			if values("leaving-web")[1] != "absent" {
				run("kubectl", removeLeavingFinalizer)
			}
			run("kubectl", "delete fstack,federatedconfigmap --all --all-namespaces --wait=false")
			Eventually(reasons).Should(BeEmpty())
			Expect(bindings()).To(BeEmpty())
			Eventually(federatedCopies).Should(BeEmpty())
			Eventually(revisionSecrets).Should(BeEmpty())
			for _, cluster := range fleet.Clusters {
				get := func(arguments string) string { return run("kubectl", "get --context "+cluster.Name+" "+arguments) }
				const kinds = "configmaps,secrets,services,deployments,jobs,ingresses,rolebindings,widgets,crds," +
					"validatingadmissionpolicies,validatingadmissionpolicybindings"
				Eventually(get).WithArguments(kinds + " --all-namespaces -o name -l " + v1alpha1.ManagedLabel).Should(BeEmpty())
				Expect(get(kinds + " --all-namespaces -o name -l " + v1alpha1.KeptLabel)).To(Equal(
					"configmap/kept\ndeployment.apps/adopted\ncustomresourcedefinition.apiextensions.k8s.io/widgets.example.com"))
				Expect(get("configmap settings -n steady -o jsonpath={.data}")).To(MatchJSON(`{"theme": "light"}`))
				Expect(get("secrets -n steady -o jsonpath={.items[*].data}")).To(MatchJSON(`{"user": "b2xk"}`))
				Expect(get("ingress front -n steady -o jsonpath={.spec.rules[*].host}")).To(Equal("www.example.com"))
			}
		})

		It("and serve every metric, with its labels", func() {
			Expect(sets.List(releasedMetrics)).To(ContainElement("fedstack_writes_total{verb}"))
			// Some metrics appear only after a write, or while there is a stack.
			run("kubectl", "apply -f testdata/new.yaml")
			awaitReady("steered/new")
			Eventually(func(g Gomega) []string { return removed(releasedMetrics, scrape(g, fleet.Controller())) }).Should(BeEmpty())
		})

		It("with the rights that init gave them", func() {
			denied := fmt.Sprintf(`system:serviceaccount:%s:fedstack-controller.* cannot`, v1alpha1.DefaultSystemNamespace)
			Expect(controllerLog()[logged:]).NotTo(MatchRegexp(`(?i)panic|DATA RACE|` + denied))
		})
	})
}

func controllerLog() string {
	GinkgoHelper()
	logged, err := os.ReadFile(fleet.ControllerLog())
	Expect(err).NotTo(HaveOccurred())
	return string(logged)
}
