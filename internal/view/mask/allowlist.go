package mask

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/internal/util/tree"
)

// pathSeparator cannot occur in a key that an API server accepts.
const pathSeparator = "\x00"

// leaf is a string, a number or a boolean of an object. Each line of a string is a leaf of its own.
type leaf struct {
	// path has no list indexes, since an entry may move. It has the name of each entry that has one.
	path  string
	value string
}

func fieldPath(parent, key string) string { return parent + pathSeparator + key }

func entryPath(parent string, entry any) string {
	fields, _ := entry.(tree.Map)
	return fieldPath(parent, "["+tree.String(fields, "name")+"]")
}

// linesOf returns the leaves' values of a scalar.
func linesOf(scalar any) []string { return strings.Split(fmt.Sprint(scalar), "\n") }

// contents is all the leaves and all the keys of some objects.
type contents struct {
	leaves sets.Set[leaf]
	keys   sets.Set[string]
}

func contentsOf(objects ...*unstructured.Unstructured) contents {
	c := contents{leaves: sets.New[leaf](), keys: sets.New[string]()}
	for _, object := range objects {
		c.add("", object.Object)
	}
	return c
}

func (c contents) add(path string, value any) {
	switch typed := value.(type) {
	case nil:
	case tree.Map:
		for key, child := range typed {
			c.keys.Insert(key)
			c.add(fieldPath(path, key), child)
		}
	case []any:
		for _, entry := range typed {
			c.add(entryPath(path, entry), entry)
		}
	default:
		for _, line := range linesOf(typed) {
			c.leaves.Insert(leaf{path, line})
		}
	}
}

// allowlist is what may be shown of one object, in any of its versions.
type allowlist struct {
	leaves sets.Set[leaf]
	// names are keys, and names of objects and namespaces. They are allowed in any place.
	names sets.Set[string]
	// vocabularies allow further names, so that an object can be recognized even if no render with decoys has it.
	vocabularies []vocabulary
	// denied has strings that are never shown, even as part of an allowed value.
	denied []string
}

func newAllowlist() *allowlist {
	commonKeys := sets.New("apiVersion", "kind", "metadata", "name", "namespace", "labels", "annotations", "spec", "data", "type")
	return &allowlist{leaves: sets.New[leaf](), names: commonKeys}
}

// allowAll adds a version that has nothing secret.
func (a *allowlist) allowAll(object *unstructured.Unstructured) {
	all := contentsOf(object)
	a.leaves, a.names = a.leaves.Union(all.leaves), a.names.Union(all.keys).Insert(object.GetName(), object.GetNamespace())
}

// allowCommon adds what all the renders with decoys have in the place of an object. With no renders, that is nothing.
func (a *allowlist) allowCommon(object *unstructured.Unstructured, renders [][]*unstructured.Unstructured) {
	var common sets.Set[leaf]
	for i, render := range renders {
		counterparts := counterpartsOf(object, render)
		found := contentsOf(counterparts...)
		a.names = a.names.Union(found.keys)
		for _, counterpart := range counterparts {
			a.names.Insert(counterpart.GetName(), counterpart.GetNamespace())
		}
		if i == 0 {
			common = found.leaves
		}
		common = common.Intersection(found.leaves)
	}
	a.leaves = a.leaves.Union(common)
}

// counterpartsOf returns the objects with the same kind and name, or else all of the kind, as the name may be secret.
func counterpartsOf(object *unstructured.Unstructured, render []*unstructured.Unstructured) []*unstructured.Unstructured {
	ofKind := slices.DeleteFunc(slices.Clone(render), func(other *unstructured.Unstructured) bool { return other.GetKind() != object.GetKind() })
	named := slices.DeleteFunc(slices.Clone(ofKind), func(other *unstructured.Unstructured) bool { return other.GetName() != object.GetName() })
	if len(named) > 0 {
		return named
	}
	return ofKind
}

// allowPatches adds what the stack has changed in an object since the chart rendered it. Call it after allowCommon.
// It leaves out a change to a masked value, since a rewritten image keeps a part of the original.
func (a *allowlist) allowPatches(patched *unstructured.Unstructured, render []*unstructured.Unstructured) {
	before, after := contentsOf(counterpartsOf(patched, render)...), contentsOf(patched)
	maskedPaths, maskedValues := sets.New[string](), sets.New[string]()
	for masked := range before.leaves.Difference(a.leaves) {
		maskedPaths.Insert(masked.path)
		maskedValues.Insert(masked.value)
	}
	for added := range after.leaves.Difference(before.leaves) {
		// restartOnConfigChange adds a hash of the Secrets that a workload uses.
		if !maskedPaths.Has(added.path) && !maskedValues.Has(added.value) && !strings.Contains(added.path, "config-hash") {
			a.leaves.Insert(added)
		}
	}
	a.names = a.names.Union(after.keys.Difference(before.keys))
}

func (a *allowlist) allowsLeaf(path, value string) bool {
	switch strings.ReplaceAll(path, pathSeparator, "/") {
	case "/apiVersion", "/kind":
		return true
	case "/metadata/name", "/metadata/namespace":
		return a.allowsName(value)
	}
	isDenied := slices.ContainsFunc(a.denied, func(denied string) bool { return strings.Contains(value, denied) })
	return value == "" || a.leaves.Has(leaf{path, value}) && !isDenied
}

func (a *allowlist) allowsName(name string) bool {
	return name == "" || a.names.Has(name) || slices.ContainsFunc(a.vocabularies, func(v vocabulary) bool { return v.hasWordsOf(name) })
}
