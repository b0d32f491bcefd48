package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"fedstack.io/fedstack/test/chartserver"
)

var _ = Describe("An OCI artifact", func() {
	It("is built with Kustomize, follows its tag, and is shown by diff, render and history", func() {
		registry := chartserver.NewRegistry(chartserver.Options{Username: "user", Password: "hunter2", TLS: true})
		DeferCleanup(registry.Close)
		createPullSecret(ns, registry.DockerConfigSecret())
		push := func(tag, version string) {
			registry.PushArtifact("shop", tag, chartserver.Package(map[string]string{
				"base/kustomization.yaml": "resources: [objects.yaml]",
				"base/objects.yaml":       manifests(configMap("x", "base"), secret("password", "password-of-"+version)),
				"prod/kustomization.yaml": "{resources: [../base], patches: [{path: x.yaml}]}",
				"prod/x.yaml":             manifests(configMap("x", version+"-$(fedstack.cluster.name)")),
			}), "main@"+version)
		}
		shop := func(tag string) Member {
			return memberFromYAML("{name: shop, artifact: {url: '%s:%s', path: prod, interval: 500ms, secretRef: {name: pull}}}", registry.URL("shop"), tag)
		}
		push("stable", "one")
		stack := deploy(shop("stable"))
		awaitReady(stack)
		Expect(valueOf(a, "x")).To(Equal("one-a"))

		push("next", "two")
		edited := stack.DeepCopy()
		edited.Spec.Members = []Member{shop("next")}
		code, changed := diff(edited)
		Expect(code).To(Equal(1), changed)
		Expect(changed).To(containAll([]string{"-  value: one-a", "+  value: two-a", "*** (after)"}))

		push("stable", "two")
		Eventually(valueOf).WithArguments(a, "x").Should(Equal("two-a"))
		awaitReady(stack)
		Expect(run("fedstackctl rollout history app -n " + ns)).To(containAll([]string{"main@one", "main@two"}))

		By("losing the registry")
		registry.Fail(chartserver.Failure{})
		rendered := run("fedstackctl render app --cluster a -n " + ns)
		Expect(rendered).To(containAll([]string{"value: two-a", "'***'"}))
		Expect(changed + rendered).NotTo(Or(ContainSubstring("password-of-"), ContainSubstring("cGFzc3dvcmQtb2Yt")))
		rolloutCommand("undo", stack)
		Eventually(valueOf).WithArguments(a, "x").Should(Equal("one-a"))
	})
})
