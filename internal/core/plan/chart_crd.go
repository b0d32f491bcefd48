package plan

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/internal/util/tree"
)

// isProvidedCRD reports whether an entry of a chart's crds/ is one that the stack may not write, and that the cluster
// has already. So a confined tenant can use a chart once an administrator has installed its CRDs.
func (in RenderInput) isProvidedCRD(node *Node) bool {
	kind, isCRD := node.DefinedKind()
	if !node.Policy.ChartCRD || !isCRD || in.writeDeniedMessage(node.ID) == "" {
		return false
	}
	_, err := in.Catalog.Find(kind.WithVersion(""))
	return err == nil
}

// CRDDifference compares the served versions of two CustomResourceDefinitions, and the fields of their schemas. Each
// result has what only that one has, as in "v2" or "v1 .spec.size", sorted and without the fields below those.
func CRDDifference(a, b *unstructured.Unstructured) (onlyA, onlyB []string) {
	schemasA, schemasB := servedSchemas(a), servedSchemas(b)
	for _, version := range sets.List(sets.KeySet(schemasA).Union(sets.KeySet(schemasB))) {
		schemaA, inA := schemasA[version]
		schemaB, inB := schemasB[version]
		switch {
		case !inB:
			onlyA = append(onlyA, version)
		case !inA:
			onlyB = append(onlyB, version)
		default:
			onlyA = append(onlyA, extraFields(version+" ", schemaA, schemaB)...)
			onlyB = append(onlyB, extraFields(version+" ", schemaB, schemaA)...)
		}
	}
	return onlyA, onlyB
}

func servedSchemas(crd *unstructured.Unstructured) map[string]tree.Map {
	schemas := map[string]tree.Map{}
	for _, version := range tree.Objects(crd.Object, "spec", "versions") {
		if version["served"] == true {
			schemas[tree.String(version, "name")] = tree.Object(version, "schema", "openAPIV3Schema")
		}
	}
	return schemas
}

// extraFields returns the paths of the fields that a schema has and another would drop.
func extraFields(path string, schema, other tree.Map) (paths []string) {
	const preservesUnknown = "x-kubernetes-preserve-unknown-fields"
	if schema[preservesUnknown] == true && other[preservesUnknown] != true {
		paths = append(paths, path+".*")
	}
	properties := tree.Object(schema, "properties")
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if known := tree.Object(other, "properties", name); known != nil {
			paths = append(paths, extraFields(path+"."+name, tree.Object(properties, name), known)...)
		} else if other[preservesUnknown] != true {
			paths = append(paths, path+"."+name)
		}
	}
	for _, field := range []string{"items", "additionalProperties"} {
		if entries := tree.Object(schema, field); entries != nil {
			paths = append(paths, extraFields(path+"[]", entries, tree.Object(other, field))...)
		}
	}
	return paths
}
