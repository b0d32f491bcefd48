package helm

import (
	"maps"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/tree"
)

// comparison takes each step with both tools, and expects the same order of hooks and the same objects.
type comparison struct {
	release
	customKinds []string
	// excuse changes what Helm has left, where FedStack differs on purpose. It may be nil.
	excuse func(helms map[string]tree.Map)
}

// step returns the order.
func (c comparison) step(name string, withHelm func() error, withFedStack func()) []string {
	GinkgoHelper()
	By(name)
	want := c.orderOf(byHelm, func() { Expect(withHelm()).To(Succeed()) })
	got := c.orderOf(byFedStack, withFedStack)
	Expect(got).To(Equal(want))
	c.expectSameObjects()
	return got
}

func (c comparison) expectSameObjects() {
	GinkgoHelper()
	// Helm does not wait for controllers, nor for all that it deletes.
	Eventually(func(g Gomega) {
		want := c.content(byHelm, c.customKinds...)
		if c.excuse != nil {
			c.excuse(want)
		}
		g.Expect(c.content(byFedStack, c.customKinds...)).To(BeComparableTo(want))
	}).WithTimeout(settleTimeout).Should(Succeed())
}

const settleTimeout = 10 * time.Second

func (c comparison) deployBoth(name, version, values string) []string {
	GinkgoHelper()
	return c.step(name, func() error { return c.helmDeploy(byHelm, version, values) }, func() { c.deploy(version, values) })
}

func (c comparison) rollBackBoth() []string {
	GinkgoHelper()
	return c.step("rolling back", func() error { return c.helm(byHelm, "", "rollback app 1") }, c.undo)
}

func (c comparison) uninstallBoth() []string {
	GinkgoHelper()
	return c.step("uninstalling", func() error { return c.helm(byHelm, "", "uninstall app") }, c.remove)
}

// failBoth expects both tools to fail with a message that has some text.
func (c comparison) failBoth(name, version, values, text string) []string {
	GinkgoHelper()
	return c.step(name, func() error {
		Expect(c.helmDeploy(byHelm, version, values)).To(MatchError(ContainSubstring(text)))
		return nil
	}, func() {
		c.apply(version, values)
		Eventually(c.status).Should(HaveField("Clusters", ConsistOf(And(HaveField("State", v1alpha1.StateFailed), HaveField("Message", ContainSubstring(text))))))
	})
}

var _ = Describe("Helm and FedStack", func() {
	It("give a chart the same values, files, capabilities and lookups", func() {
		c := comparison{release: newRelease("features", "features"), customKinds: []string{"features.example.com/v1 Widget"}}
		newRelease("features", "features-other")
		for _, cluster := range fleet.Clusters {
			kubectl(cluster, "create configmap given --from-literal value=found -n features-other")
			// The chart prints every API, so both clusters need the same, whichever spec ran first.
			kubectl(cluster, "apply --server-side --force-conflicts -f testdata/database/crds")
			kubectl(cluster, "wait --for condition=Established -f testdata/database/crds")
		}

		c.deployBoth("installing", "1.0.0", "{global: {region: eu}, removed: {a: null}, first: {size: null}, given: 12345678, list: [4]}")
		Expect(c.content(byFedStack, c.customKinds...)).To(And(HaveKey("Widget widget"), HaveKey("ConfigMap part-first"), Not(HaveKey("ConfigMap part-tagged"))))
		c.deployBoth("upgrading", "2.0.0", "{tags: {extras: true}, first: {enabled: false}, second: {enabled: false}, removed: null, given: 1.5, big: 4000000000, replicas: 2}")
		Expect(c.content(byFedStack)).To(And(HaveKey("ConfigMap part-tagged"), HaveKey("ConfigMap kept-1"), HaveKey("ConfigMap only-if-ours")))
		c.rollBackBoth()
		c.failBoth("breaking the schema", "2.0.0", "{replicas: 4}", "replicas")
		c.failBoth("failing in a template", "2.0.0", "{optional: {enabled: true}}", "fail.yaml:1")
		c.deployBoth("upgrading again", "2.0.0", "{}")
		c.uninstallBoth()
		Expect(c.content(byFedStack)).To(And(HaveKey("CustomResourceDefinition widgets.features.example.com"), Not(HaveKey("Deployment web"))))
	})

	It("run the same hooks in the same order", func() {
		c := comparison{release: newRelease("hooks", "hooks")}
		Expect(c.deployBoth("installing", "1.0.0", "{}")).To(Equal(strings.Fields(
			"account inner pre-install nine ten objects account post-install tie-a tie-b")))
		Expect(c.deployBoth("upgrading", "2.0.0", "{}")).To(ContainElements("pre-upgrade", "post-upgrade"))
		Expect(c.rollBackBoth()).To(ContainElements("pre-rollback", "post-rollback"))

		// Helm never deletes a hook that has no policy for it.
		c.excuse = func(helms map[string]tree.Map) {
			maps.DeleteFunc(helms, func(key string, _ tree.Map) bool { return strings.Contains(key, " "+hookPrefix) })
		}
		Expect(c.uninstallBoth()).To(Equal(strings.Fields("account pre-delete objects account post-delete")))
	})

	It("stop at a hook that fails", func() {
		c := comparison{release: newRelease("hooks", "failing")}
		// Helm cleans up the hooks that succeeded before it. FedStack goes on from the failed one, which may need them.
		c.excuse = func(helms map[string]tree.Map) {
			const account = "ServiceAccount hook-account"
			Expect(helms).NotTo(HaveKey(account))
			helms[account] = c.content(byFedStack)[account]
		}
		Expect(c.failBoth("installing", "1.0.0", "{fails: nine}", "hook-nine")).To(Equal(strings.Fields("account inner pre-install nine")))
	})

	It("keep a looked-up password through an upgrade, and only FedStack through a reinstall", func() {
		r := newRelease("database", "passwords")
		password := func(objects map[string]tree.Map) string {
			return tree.String(objects["Secret looked-up"], "data", corev1.BasicAuthPasswordKey)
		}
		const values = "{adminPassword: given}"
		Expect(r.helmDeploy(byHelm, "1.0.0", values)).To(Succeed())
		r.deploy("1.0.0", values)
		helms, fedstacks := password(r.content(byHelm)), password(r.content(byFedStack))
		Expect(fedstacks).To(And(Not(BeEmpty()), Not(Equal(helms))))

		c := comparison{release: r, excuse: func(objects map[string]tree.Map) {
			Expect(password(objects)).To(Equal(helms))
			objects["Secret looked-up"]["data"] = tree.Map{corev1.BasicAuthPasswordKey: fedstacks}
		}}
		c.deployBoth("upgrading", "2.0.0", values)

		By("uninstalling, which leaves the StatefulSet's claim")
		Expect(r.helm(byHelm, "", "uninstall app")).To(Succeed())
		r.remove()
		Expect(r.content(byHelm)).To(And(HaveKey("PersistentVolumeClaim data-db-0"), Not(HaveKey("Secret looked-up"))))
		Expect(r.content(byFedStack)).To(And(HaveKey("PersistentVolumeClaim data-db-0"), HaveKey("Secret looked-up"), Not(HaveKey("Secret given"))))

		By("installing again")
		Expect(r.orderOf(byFedStack, func() { r.deploy("2.0.0", values) })).To(Equal(strings.Fields("script init migrate objects init")))
		Expect(password(r.content(byFedStack))).To(Equal(fedstacks))
	})
})
