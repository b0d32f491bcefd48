package health

import (
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/internal/tree"
)

// Traits is what judging an object takes that the object itself does not say.
type Traits struct {
	// Condition is the one, Ready or Available, that the object's kind is known to report.
	Condition string
	// ReportsStatus is true for a kind that has standard conditions, whatever their types.
	ReportsStatus bool
	// BindsOnFirstUse is true for a volume claim that stays pending until a pod uses it.
	BindsOnFirstUse bool
}

var conditionColumn = regexp.MustCompile(`conditions\[.*type\s*==\s*\\?["'](Ready|Available)\\?["']`)

// TraitsOfKind reads from a CustomResourceDefinition how its objects report health.
func TraitsOfKind(definition *unstructured.Unstructured, version string) Traits {
	var traits Traits
	for _, served := range tree.Objects(definition.Object, "spec", "versions") {
		if tree.String(served, "name") != version {
			continue
		}
		entry := tree.Object(served, "schema", "openAPIV3Schema", "properties", "status", "properties", "conditions", "items")
		// Kinds whose status is usually never written, such as Istio's, require no field here.
		traits.ReportsStatus = slices.Contains(tree.Strings(entry, "required"), "type")

		reported := tree.Strings(entry, "properties", "type", "enum")
		for _, column := range tree.Objects(served, "additionalPrinterColumns") {
			if match := conditionColumn.FindStringSubmatch(tree.String(column, "jsonPath")); match != nil {
				reported = append(reported, match[1])
			}
		}
		for _, name := range []string{"Available", "Ready"} {
			if slices.Contains(reported, name) {
				traits.Condition = name
			}
		}
	}
	return traits
}

// PendingClass returns the StorageClass of a volume claim that is not yet bound.
func PendingClass(object *unstructured.Unstructured) string {
	if object.GroupVersionKind().GroupKind().String() != "PersistentVolumeClaim" || tree.String(object.Object, "status", "phase") != "Pending" {
		return ""
	}
	return tree.String(object.Object, "spec", "storageClassName")
}

// TraitsOfClass reads from a StorageClass when its claims bind.
func TraitsOfClass(class *unstructured.Unstructured) Traits {
	return Traits{BindsOnFirstUse: tree.String(class.Object, "volumeBindingMode") == "WaitForFirstConsumer"}
}
