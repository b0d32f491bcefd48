package integration

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/test/sandbox"
)

// annotated returns a copy of an object with more annotations, each written as KEY=VALUE.
func annotated(object *Object, annotations ...string) *Object {
	for _, annotation := range annotations {
		key, value, _ := strings.Cut(annotation, "=")
		object = with(object, value, "metadata", "annotations", key)
	}
	return object
}

func hookJob(name string, annotations ...string) *Object {
	return annotated(with(migrationJob("hook"), name, "metadata", "name"), annotations...)
}

func listMember(name string, objects ...*Object) Member {
	return Member{Name: name, Template: raw(tree.Map{"apiVersion": "v1", "kind": "List", "items": objects})}
}

var _ = Describe("Hooks", func() {
	const helm, argo, helmPolicy = "helm.sh/hook=", "argocd.argoproj.io/hook=", "helm.sh/hook-delete-policy="

	It("run on install, upgrade, rollback and removal as in Helm, and never again after a restart", func() {
		account := parse(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: account}}`)
		migrate := with(hookJob("migrate", helm+"pre-upgrade", helmPolicy+"hook-succeeded"), "account", "spec", "template", "spec", "serviceAccountName")
		seed := with(hookJob("seed", helm+"pre-install"), int64(0), "spec", "ttlSecondsAfterFinished")
		revert := annotated(parse(`{apiVersion: v1, kind: Pod, metadata: {name: revert}, spec: {serviceAccountName: account, restartPolicy: Never, containers: [{name: a, image: a}]}}`), helm+"post-rollback")
		release := func(value string) Member {
			m := listMember("release", configMap("x", value), account, migrate, seed, revert, hookJob("smoke", helm+"test"), hookJob("bye", helm+"post-delete"))
			m.DeleteHooks = v1alpha1.DeleteHooksRun
			return m
		}
		log := recordWrites(a)
		stack := deploy(release("1"))
		awaitReady(stack)
		Expect(log.created()).To(HaveExactElements("seed", BeElementOf("x", "account"), BeElementOf("x", "account")))
		Eventually(status(stack)).Should(haveWarning("HookLeftOut", "smoke"))

		log = recordWrites(a)
		restartController()
		awaitSync(stack)
		Expect(log.attempted()).To(BeEmpty())
		next := stack.DeepCopy()
		next.Spec.Members = []Member{release("2")}
		_, printed := diff(next)
		Expect(printed).To(And(ContainSubstring("migrate"), Not(ContainSubstring("seed")), Not(ContainSubstring("revert"))))

		setMembers(stack, release("2"))
		awaitReady(stack)
		Expect(log.attempted()[0]).To(Equal("migrate"))
		Expect(log.created()).To(Equal([]string{"migrate"}))
		Eventually(find).WithArguments(a, migrate).Should(BeNil())

		log = recordWrites(a)
		rolloutCommand("undo", stack)
		Eventually(log.created).Should(Equal([]string{"revert"}))
		// The binding may still show the status from before the rollback. The hook's release is the rollback's last write.
		Eventually(func() []string {
			return log.names(func(write sandbox.Write) bool { return write.Code < 300 })
		}).Should(HaveExactElements("x", "revert", "revert"))
		Eventually(bindingsOf).WithArguments(stack).Should(ConsistOf(HaveField("Status.State", v1alpha1.StateReady)))
		Expect(valueOf(a, "x")).To(Equal("1"))

		log = recordWrites(a)
		deleteStack(stack)
		awaitGone(stack)
		Expect(log.attempted()[:3]).To(HaveExactElements(BeElementOf("x", "account"), BeElementOf("x", "account"), "bye"))
		Expect(log.deleted()).To(ConsistOf("x", "account", "bye", "revert"))
	})

	It("run for each revision as in Argo CD, and keep what its options protect", func() {
		presync := hookJob("", argo+"PreSync")
		presync.Object["metadata"] = tree.Map{"generateName": "presync-", "annotations": presync.GetAnnotations()}
		kept := annotated(configMap("kept", "1"), "argocd.argoproj.io/sync-options=Validate=false,Prune=false")
		members := func(value string) []Member {
			return []Member{{Name: "presync", Template: raw(presync)}, gatedMember("x", value), member(hookJob("postsync", argo+"PostSync")), member(kept)}
		}
		log := recordWrites(a)
		stack := deploy(members("1")...)
		awaitState(stack, a, v1alpha1.StateProgressing, "ConfigMap "+ns+"/x")
		awaitSync(stack)
		Expect(log.created()).To(HaveExactElements(HavePrefix("presync-"), BeElementOf("x", "kept"), BeElementOf("x", "kept")))
		openGate(a, "x", "1")
		awaitReady(stack)

		log = recordWrites(a)
		setMembers(stack, members("1")[:3]...)
		awaitReady(stack)
		Expect(log.created()).To(HaveExactElements(HavePrefix("presync-"), "postsync"))
		Expect(get(a, kept).GetLabels()).To(HaveKey(v1alpha1.KeptLabel))
	})

	It("hold a confined tenant's removal when one fails, until it is skipped", func() {
		revokeClusterAccess()
		bye := withPodState(hookJob("bye", helm+"pre-delete"), sandbox.PodFail)
		create(hub, with(configMap("files", ""), tree.Map{"all.yaml": manifests(configMap("x", "1"), bye)}, "data"))
		bundle := bundleMember("ConfigMap", "files")
		bundle.DeleteHooks = v1alpha1.DeleteHooksRun
		log := recordWrites(a)
		stack := deploy(bundle)
		awaitReady(stack)
		Expect(find(a, bye)).To(BeNil())

		deleteStack(stack)
		awaitState(stack, a, v1alpha1.StateRemoving, "bye", "has failed", "deleteHooks: Skip on member bundle")
		run("fedstackctl retry app -n " + ns)
		Eventually(log.created).Should(HaveExactElements("x", "bye", "bye"))
		Expect(valueOf(a, "x")).To(Equal("1"))

		edit(stack, func(spec *Spec) { spec.Members[0].DeleteHooks = v1alpha1.DeleteHooksSkip })
		awaitGone(stack)
		Expect(find(a, bye)).To(BeNil())
		Expect(valueOf(a, "x")).To(Equal("absent"))
	})

	It("upgrade what a stack adopts by its default ownership", func() {
		create(a, configMap("x", "old"))
		log := recordWrites(a)
		hooks := listMember("hooks", hookJob("install", helm+"pre-install"), hookJob("upgrade", helm+"pre-upgrade"))
		stack := createStack("app", Spec{Placement: on(a), Ownership: v1alpha1.OwnershipAdopt, Members: []Member{member(configMap("x", "new")), hooks}})
		awaitReady(stack)
		Expect(log.created()).To(Equal([]string{"upgrade"}))
		Expect(valueOf(a, "x")).To(Equal("new"))
	})
})
