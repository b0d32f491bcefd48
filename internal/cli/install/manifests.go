package install

import (
	"bytes"
	"fmt"
	"io/fs"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/deploy"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/kube/manifest"
	"fedstack.io/fedstack/internal/util/tree"
)

// ControllerName is the name of the controller's ServiceAccount, roles and Deployment.
const ControllerName = "fedstack-controller"

// These are paths in deploy.Manifests.
const (
	crdFilePattern = "chart/*/*.io_*.yaml"
	stackCRDFile   = "chart/manifests/fedstack.io_federatedstacks.yaml"
	rbacFile       = "chart/manifests/rbac.yaml"
)

// controllerFiles have the controller's Deployment, and the objects that select its pods.
var controllerFiles = []string{"chart/manifests/deployment.yaml", "chart/manifests/disruption-budget.yaml", "chart/manifests/metrics-service.yaml"}

// Objects returns the objects to install, in order. With no image, those that run the controller are left out.
func Objects(systemNamespace, image string, servers ...Server) ([]*unstructured.Unstructured, error) {
	files, err := fs.Glob(deploy.Manifests, crdFilePattern)
	if err != nil {
		return nil, err
	}
	files = append(files, rbacFile)
	if image != "" {
		files = append(files, controllerFiles...)
	}
	for _, server := range servers {
		files = append(files, server.file)
	}
	objects, err := render(files, systemNamespace, image, servers...)
	if err != nil {
		return nil, err
	}
	namespace := &unstructured.Unstructured{}
	namespace.SetGroupVersionKind(plan.NamespaceKind.WithVersion("v1"))
	namespace.SetName(systemNamespace)
	return append([]*unstructured.Unstructured{namespace}, objects...), nil
}

func render(files []string, systemNamespace, image string, servers ...Server) ([]*unstructured.Unstructured, error) {
	objects, err := readEmbedded(files...)
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		if object.GetNamespace() == v1alpha1.DefaultSystemNamespace {
			object.SetNamespace(systemNamespace)
		}
		for _, subject := range tree.Objects(object.Object, "subjects") {
			subject["namespace"] = systemNamespace
		}
		if service := tree.Object(object.Object, "spec", "service"); service != nil {
			service["namespace"] = systemNamespace
		}
		for _, container := range tree.Objects(object.Object, "spec", "template", "spec", "containers") {
			container["image"] = image
			for _, server := range servers {
				args, _ := container["args"].([]any)
				container["args"] = append(args, server.Flag)
			}
		}
	}
	return objects, nil
}

func readEmbedded(files ...string) ([]*unstructured.Unstructured, error) {
	var input manifest.Input
	for _, file := range files {
		folder := deploy.Manifests
		if strings.HasPrefix(file, "chart/optional/") {
			folder = deploy.Optional
		}
		content, err := folder.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("reading the built-in manifests: %w", err)
		}
		if err := input.Add(manifest.File{Name: "built-in " + file}, bytes.NewReader(content)); err != nil {
			return nil, err
		}
	}
	documents, err := input.Parse()
	if err != nil {
		return nil, err
	}
	objects := make([]*unstructured.Unstructured, len(documents))
	for i, document := range documents {
		objects[i] = document.Object
	}
	return objects, nil
}
