// Package kubefed reads KubeFed's Federated<Kind> objects.
package kubefed

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/internal/kinds"
	"fedstack.io/fedstack/internal/plan"
	"fedstack.io/fedstack/internal/tree"
)

// checkClusters is the one failing reason with which the list of clusters is still up to date.
const checkClusters = "CheckClusters"

// Propagation returns, for each cluster that an object is placed in, KubeFed's code for what went
// wrong there. A good cluster has none. If the status cannot be trusted, stale says why.
func Propagation(federated *unstructured.Unstructured) (codes map[string]string, stale string) {
	if federated.GetDeletionTimestamp() != nil {
		return nil, "is being deleted"
	}
	status := tree.Object(federated.Object, "status")
	if tree.Int(status, "observedGeneration") != federated.GetGeneration() {
		return nil, fmt.Sprintf("generation %d is not yet propagated", federated.GetGeneration())
	}
	for _, condition := range tree.Objects(status, "conditions") {
		reason := tree.String(condition, "reason")
		if tree.String(condition, "type") == "Propagation" && tree.String(condition, "status") != "True" && reason != checkClusters {
			return nil, strings.TrimSpace("is not propagated " + reason)
		}
	}
	codes = map[string]string{}
	for _, cluster := range tree.Objects(status, "clusters") {
		if code := tree.String(cluster, "status"); code != "WaitingForRemoval" {
			codes[tree.String(cluster, "name")] = code
		}
	}
	return codes, ""
}

// Target names the object that a federated one makes in a cluster.
func Target(federated *unstructured.Unstructured, catalog *kinds.Catalog) plan.Need {
	need := plan.Need{Where: plan.InCluster, APIVersion: tree.String(federated.Object, "spec", "template", "apiVersion")}
	need.On.Kind = strings.TrimPrefix(federated.GetKind(), plan.FederatedPrefix)
	need.On.Namespace, need.On.Name = federated.GetNamespace(), federated.GetName()
	// Templates seldom say, and a FederatedService is not Knative's.
	for _, candidate := range catalog.Named(need.On.Kind) {
		if need.APIVersion == "" && kinds.BuiltIn(candidate.Group) {
			need.APIVersion = candidate.GroupVersion().String()
		}
	}
	return need
}
