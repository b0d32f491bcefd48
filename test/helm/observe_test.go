package helm

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/test/sandbox"
)

// hookPrefix starts the name of every hook in testdata.
const hookPrefix = "hook-"

// chartKinds are the built-in kinds that the charts in testdata have.
var chartKinds = []string{
	"v1 ConfigMap", "v1 Secret", "v1 Service", "v1 ServiceAccount", "v1 Pod", "v1 PersistentVolumeClaim", "apps/v1 Deployment", "apps/v1 StatefulSet",
	"batch/v1 Job", "rbac.authorization.k8s.io/v1 ClusterRole", "apiextensions.k8s.io/v1 CustomResourceDefinition",
}

// objects returns, by kind and name, what a cluster has in the namespaces whose names start with the release's, and
// the cluster-scoped objects that are named after its chart. Helm's records are left out.
func (r release) objects(cluster *sandbox.Cluster, customKinds ...string) map[string]*unstructured.Unstructured {
	GinkgoHelper()
	objects := map[string]*unstructured.Unstructured{}
	for _, kind := range slices.Concat(chartKinds, customKinds) {
		apiVersion, name, _ := strings.Cut(kind, " ")
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(schema.FromAPIVersionAndKind(apiVersion, name+"List"))
		Expect(cluster.Client.List(ctx, list)).To(Succeed())
		for _, object := range list.Items {
			belongs := strings.HasPrefix(object.GetNamespace(), r.namespace) || object.GetNamespace() == "" && strings.Contains(object.GetName(), r.chart)
			if belongs && object.GetLabels()["owner"] != "helm" && object.GetName() != "kube-root-ca.crt" && object.GetName() != "default" {
				objects[name+" "+object.GetName()] = &object
			}
		}
	}
	return objects
}

// content returns the objects that have no controller, without what differs between any two clusters, and without
// each tool's marks of ownership.
func (r release) content(cluster *sandbox.Cluster, customKinds ...string) map[string]tree.Map {
	GinkgoHelper()
	content := map[string]tree.Map{}
	for key, object := range r.objects(cluster, customKinds...) {
		if len(object.GetOwnerReferences()) == 0 {
			content[key] = tree.Without(object.Object, "status")
			dropIncidental(content[key])
		}
	}
	return content
}

func dropIncidental(value any) {
	switch typed := value.(type) {
	case []any:
		for _, item := range typed {
			dropIncidental(item)
		}
	case tree.Map:
		maps.DeleteFunc(typed, func(key string, child any) bool {
			dropIncidental(child)
			nested, isMap := child.(tree.Map)
			return isIncidental(key) || isMap && len(nested) == 0 && (key == "labels" || key == "annotations")
		})
	}
}

func isIncidental(key string) bool {
	isFedStacks := strings.Contains(key, "fedstack.io/") && key != sandbox.PodAnnotation
	// The server copies these from the template to a Job that has no label at all.
	isJobLabel := strings.HasSuffix(key, "controller-uid") || strings.HasSuffix(key, "job-name")
	return isFedStacks || strings.HasPrefix(key, "meta.helm.sh/") || isJobLabel || slices.Contains([]string{
		"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "clusterIP", "clusterIPs", "nodePort", "app.kubernetes.io/managed-by",
		// A pod names its token's volume at random.
		"volumes", "volumeMounts",
	}, key)
}

// orderOf runs an operation, and returns the hooks that it created in order. Each stretch of writes to other objects
// between them is one entry, "objects".
func (r release) orderOf(cluster *sandbox.Cluster, operation func()) (order []string) {
	GinkgoHelper()
	before, err := cluster.Writes()
	Expect(err).NotTo(HaveOccurred())
	operation()
	writes, err := cluster.Writes()
	Expect(err).NotTo(HaveOccurred())
	writes = writes[len(before):]
	slices.SortStableFunc(writes, func(a, b sandbox.Write) int { return a.At.Compare(b.At) })
	for _, write := range writes {
		switch {
		case write.DryRun || write.Code >= http.StatusMultipleChoices || write.Namespace != r.namespace || strings.HasPrefix(write.Name, "sh.helm.release."):
		case !strings.HasPrefix(write.Name, hookPrefix):
			if len(order) == 0 || order[len(order)-1] != "objects" {
				order = append(order, "objects")
			}
		case write.Code == http.StatusCreated:
			order = append(order, strings.TrimPrefix(write.Name, hookPrefix))
		}
	}
	return order
}
