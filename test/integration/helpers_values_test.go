package integration

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/test/sandbox"
)

// Helpers for outputs and inputs.

// withYAML sets further fields of a member.
func withYAML(m Member, format string, args ...any) Member {
	GinkgoHelper()
	m = *m.DeepCopy()
	Expect(yaml.UnmarshalStrict(fmt.Appendf(nil, "{"+format+"}", args...), &m)).To(Succeed())
	return m
}

// producer is the ConfigMap "source". Its output "out" is its value, followed by whatever publish has added.
func producer(value string) Member {
	return withYAML(member(configMap("source", value)), `outputs: [{name: out, value: "self.data.value + self.data.?added.orValue('')"}]`)
}

// publish changes the producer's output in a cluster, as a controller would.
func publish(cluster *sandbox.Cluster, added string) {
	GinkgoHelper()
	patch(cluster, configMap("source", ""), "data: {added: %q}", added)
}

// consumer is the ConfigMap x, whose value is the producer's output. fields are further ones of its input, in YAML.
func consumer(fields string) Member {
	return withYAML(member(configMap("x", "$(fedstack.inputs.in)")), "inputs: [{name: in, member: source, output: out, %s}]", fields)
}

// listConsumer has the outputs of all clusters as its value, such as "a=1,b=1".
func listConsumer(fields string) Member {
	return consumer(`scope: AllClusters, value: "self.map(e, e.cluster + '=' + e.value).join(',')", ` + fields)
}

func haveWarning(reason string, message ...string) types.GomegaMatcher {
	return HaveField("Warnings", ContainElement(And(HaveField("Reason", reason), HaveField("Message", containAll(message)))))
}

// bindingIn returns an empty binding while there is none, so that it can be polled.
func bindingIn(stack *Stack, cluster *sandbox.Cluster) v1alpha1.StackBinding {
	GinkgoHelper()
	for _, binding := range bindingsOf(stack) {
		if binding.Spec.Cluster == cluster.Name {
			return binding
		}
	}
	return v1alpha1.StackBinding{}
}

func storedValuesOf(stack *Stack) []corev1.Secret {
	GinkgoHelper()
	return storedOf(stack, "fedstack.io/value")
}
