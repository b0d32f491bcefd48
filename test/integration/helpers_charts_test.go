package integration

import (
	"encoding/base64"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/test/chartserver"
	"fedstack.io/fedstack/test/sandbox"
)

// archivedChart stores a chart on the hub, and returns a member with it. The member has the chart's name.
func archivedChart(name, version string, files map[string]string) Member {
	GinkgoHelper()
	archive := chartserver.Chart(name, version, files)
	holder := &corev1.Secret{Data: map[string][]byte{"chart.tgz": archive}}
	holder.Namespace, holder.Name = ns, name+"-"+text.Hash(archive)
	Expect(client.IgnoreAlreadyExists(hub.Client.Create(ctx, holder))).To(Succeed())
	return Member{Name: name, Chart: &v1alpha1.Chart{Archive: &v1alpha1.Bundle{Kind: "Secret", Names: []string{holder.Name}}}}
}

// chartValues turns YAML into a chart's or an override's values.
func chartValues(yaml string) *runtime.RawExtension {
	GinkgoHelper()
	return raw(parse("{apiVersion: v1, kind: Values, values: %s}", yaml).Object["values"])
}

func withChartValues(m Member, yaml string) Member {
	GinkgoHelper()
	m.Chart = m.Chart.DeepCopy()
	m.Chart.Values = chartValues(yaml)
	return m
}

// secretValueOf returns a key of a Secret in the spec's namespace of a cluster.
func secretValueOf(cluster *sandbox.Cluster, name, key string) string {
	GinkgoHelper()
	value, err := base64.StdEncoding.DecodeString(tree.String(get(cluster, secret(name, "")).Object, "data", key))
	Expect(err).NotTo(HaveOccurred())
	return string(value)
}

// storedRendersOf returns the Secrets in which the hub stores the renders of a stack.
func storedRendersOf(stack *Stack) []corev1.Secret {
	GinkgoHelper()
	return storedOf(stack, "fedstack.io/render")
}

func storedOf(stack *Stack, secretType string) (stored []corev1.Secret) {
	GinkgoHelper()
	var list corev1.SecretList
	Expect(hub.Client.List(ctx, &list, client.InNamespace(systemNamespace), client.MatchingFields{"type": secretType})).To(Succeed())
	for _, item := range list.Items {
		if strings.HasPrefix(item.Name, "fedstack."+stack.Namespace+"."+stack.Name+".") {
			stored = append(stored, item)
		}
	}
	return stored
}
