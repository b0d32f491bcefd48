package docs

import (
	"cmp"
	"context"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// exampleSpecs deploys the complete stacks of the docs to the clusters eu and us, which are labeled env=prod.
func exampleSpecs() {
	BeforeAll(func(ctx context.Context) {
		run(ctx, "", "fedstackctl init")
		run(ctx, "", "fedstackctl join eu --labels env=prod")
		run(ctx, "", "fedstackctl join us --labels env=prod")
		Expect(fleet.StartController(ctx, "--allowed-sources="+repository.URL())).To(Succeed())
	})

	for _, p := range pages {
		// The stacks of these two pages wait on purpose, and have specs of their own.
		if p.path == readmePath || p.path == gettingStartedPath {
			continue
		}
		for _, block := range p.blocksIn("yaml") {
			if !strings.Contains(block.content, "\nkind: FederatedStack\n") {
				continue
			}
			It("become ready at "+block.position, func(ctx context.Context) {
				stack := applyStack(ctx, block)
				if strings.Contains(block.content, "approval: true") {
					run(ctx, "", "kubectl wait fstack --for=jsonpath={.status.rollout.phase}=AwaitingApproval --timeout=1m "+stack)
					run(ctx, "", "fedstackctl rollout approve "+stack)
				}
				run(ctx, "", "fedstackctl wait --timeout=1m "+stack)
			})
		}
	}

	It("have the status that the README shows", func(ctx context.Context) {
		readme := findPage(readmePath)
		run(ctx, "", "kubectl --context eu -n kube-system create deployment cert-manager --image example.com/cert-manager")
		applyStack(ctx, readme.blocksIn("yaml")[0])
		get := stepsOf(readme.blocksIn("console")[0])[0]
		Eventually(ctx, func() string { return run(ctx, "", get.command) }).
			WithTimeout(settleTimeout).WithPolling(pollInterval).Should(matchShownOutput(get.output))
	})
}

// applyStack applies a block that contains one stack, and returns the arguments that name the stack to a command.
func applyStack(ctx context.Context, block codeBlock) string {
	GinkgoHelper()
	objects, err := parseManifests(block.content)
	Expect(err).NotTo(HaveOccurred())
	stack := objects[slices.IndexFunc(objects, isStack)]
	stack.SetNamespace(cmp.Or(stack.GetNamespace(), metav1.NamespaceDefault))
	Expect(ensureNamespace(ctx, stack.GetNamespace())).To(Succeed())
	run(ctx, withLocalRepository(block.content), "kubectl apply -f -")
	return stack.GetName() + " -n " + stack.GetNamespace()
}

// run runs kubectl or fedstackctl, which must succeed, and returns what it printed. No argument may contain a space.
func run(ctx context.Context, input, command string) string {
	GinkgoHelper()
	words := strings.Fields(command)
	printed, err := fleet.Run(ctx, input, words[0], words[1:]...)
	Expect(err).NotTo(HaveOccurred())
	return printed
}
