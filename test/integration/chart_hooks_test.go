package integration

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/test/sandbox"
)

// helmHookTemplate returns the template of a Job that is a hook. The name may have template actions.
func helmHookTemplate(name, events string) string {
	return strings.Replace(manifests(hookJob("NAME", "helm.sh/hook="+events)), "NAME", name, 1)
}

var _ = Describe("The hooks of a chart", func() {
	It("run apart from the stack's other hooks, from the chart's install to its removal", func() {
		db := archivedChart("db", "1.0.0", map[string]string{
			"templates/db.yaml":                manifests(configMap("db", "{{ .Values.value }}")),
			"templates/seed.yaml":              helmHookTemplate("seed-{{ randAlpha 5 | lower }}", "post-install"),
			"templates/schema.yaml":            helmHookTemplate("schema-{{ .Release.Revision }}", "pre-upgrade"),
			"templates/revert.yaml":            helmHookTemplate("revert", "post-rollback"),
			"templates/backup.yaml":            helmHookTemplate("backup", "pre-delete"),
			"templates/sweep.yaml":             helmHookTemplate("sweep", "post-delete"),
			"charts/certs/Chart.yaml":          "{apiVersion: v2, name: certs, version: 1.0.0}",
			"charts/certs/templates/hook.yaml": manifests(annotated(configMap("certs", "1"), "helm.sh/hook=pre-install,pre-upgrade")),
		})
		db.DependsOn = []string{"password"}
		migrate := member(hookJob("migrate", "helm.sh/hook=pre-install,pre-upgrade"))
		migrate.DependsOn = []string{"db"}
		members := func(dbValue, webValue string) []Member {
			return []Member{member(configMap("password", "1")), withChartValues(db, "{value: "+dbValue+"}"), migrate, member(configMap("web", webValue))}
		}
		log := recordWrites(a)
		stack := deploy(members("one", "one")...)
		awaitReady(stack)
		Expect(log.created()).To(HaveExactElements("password", "certs", "db", HavePrefix("seed-"), "migrate", "web"))

		By("editing another member")
		log = recordWrites(a)
		setMembers(stack, members("one", "two")...)
		awaitReady(stack)
		Expect(log.created()).To(Equal([]string{"migrate"}))

		By("upgrading the chart, and rolling it back")
		log = recordWrites(a)
		setMembers(stack, members("two", "two")...)
		awaitReady(stack)
		Expect(log.created()).To(Equal([]string{"certs", "schema-2"}))
		log = recordWrites(a)
		rolloutCommand("undo", stack)
		Eventually(log.created).Should(Equal([]string{"revert"}))
		Eventually(bindingsOf).WithArguments(stack).Should(ConsistOf(HaveField("Status.State", v1alpha1.StateReady)))
		Expect(valueOf(a, "db")).To(Equal("one"))

		By("dropping the chart")
		next := stack.DeepCopy()
		next.Spec.Members = []Member{member(configMap("web", "two"))}
		_, printed := diff(next)
		Expect(printed).To(And(ContainSubstring("backup"), ContainSubstring("sweep")))
		log = recordWrites(a)
		setMembers(stack, next.Spec.Members...)
		Eventually(log.deleted).Should(ContainElements("db", "certs", "revert", "backup", "sweep", "password"))
		Expect(log.created()).To(Equal([]string{"backup", "sweep"}))
		Expect(log.deleted()).To(WithTransform(func(names []string) string { return strings.Join(names, " ") }, MatchRegexp(`\bdb\b.* (certs.* password|password.* certs)`)))
		awaitReady(stack)

		By("installing it again")
		Eventually(bindingsOf).WithArguments(stack).Should(ConsistOf(HaveField("Status.Pruned", true)))
		log = recordWrites(a)
		setMembers(stack, members("one", "two")[:2]...)
		awaitReady(stack)
		Expect(log.created()).To(HaveExactElements("password", "certs", "db", HavePrefix("seed-")))
		log = recordWrites(a)
		deleteStack(stack)
		awaitGone(stack)
		Expect(log.created()).To(Equal([]string{"backup", "sweep"}))
	})

	It("do not run when a bundle becomes a chart, and hold a tenant's dropped chart until they are skipped", func() {
		revokeClusterAccess()
		bye := withPodState(hookJob("bye", "helm.sh/hook=pre-delete"), sandbox.PodFail)
		all := manifests(configMap("x", "1"), hookJob("hello", "helm.sh/hook=pre-install"), bye)
		create(hub, with(configMap("files", ""), tree.Map{"all.yaml": all}, "data"))
		bundle, chart := bundleMember("ConfigMap", "files"), archivedChart("app", "1.0.0", map[string]string{"templates/all.yaml": all})
		bundle.DeleteHooks = v1alpha1.DeleteHooksRun
		other := member(configMap("other", "1"))
		stack := deploy(other, bundle)
		awaitReady(stack)

		log := recordWrites(a)
		setMembers(stack, other, chart)
		awaitReady(stack)
		chart.Name = "renamed"
		setMembers(stack, other, chart)
		awaitReady(stack)
		Expect(log.created()).To(BeEmpty())
		Expect(log.deleted()).To(BeEmpty())

		setMembers(stack, other)
		awaitState(stack, a, v1alpha1.StateRemoving, "bye", "has failed", "list member renamed again")
		log = recordWrites(a)
		restartController()
		awaitSync(stack)
		Expect(log.attempted()).To(BeEmpty())
		run("fedstackctl retry app -n " + ns)
		Eventually(log.created).Should(Equal([]string{"bye"}))
		Expect(valueOf(a, "x")).To(Equal("1"))

		chart.DeleteHooks, chart.Placement = v1alpha1.DeleteHooksSkip, &v1alpha1.Placement{}
		setMembers(stack, other, chart)
		Eventually(valueOf).WithArguments(a, "x").Should(Equal("absent"))
		Eventually(find).WithArguments(a, bye).Should(BeNil())
		awaitReady(stack)
		Expect(log.created()).To(Equal([]string{"bye"}))
	})
})
