package tree_test

import (
	"reflect"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/test/testkit"
)

func drawJSONValue(t *rapid.T, depth int) any {
	if depth == 0 {
		return rapid.SampledFrom([]any{nil, "", "a", "1", int64(1), 1.0, true, tree.Map{}, []any{}}).Draw(t, "leaf")
	}
	first := drawJSONValue(t, rapid.IntRange(0, depth-1).Draw(t, "depth"))
	second := drawJSONValue(t, depth-1)
	return rapid.SampledFrom([]any{tree.Map{"a": first, "b": second}, []any{first, second}}).Draw(t, "branch")
}

func TestInterningChangesNoContent(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		var originals, interned []*unstructured.Unstructured
		for i := range 10 {
			originals = append(originals, &unstructured.Unstructured{Object: tree.Map{"spec": drawJSONValue(t, 3)}})
			interned = append(interned, originals[i].DeepCopy())
			tree.Intern(interned[i].Object)
		}
		if !reflect.DeepEqual(originals, interned) {
			t.Fatalf("%v became %v", originals, interned)
		}
	})
}

func TestInterningSharesEqualValues(t *testing.T) {
	object := tree.Map{"list": []tree.Value{tree.Map{}, tree.Map{}}}
	tree.Intern(object)
	if list := tree.Objects(object, "list"); reflect.ValueOf(list[0]).Pointer() != reflect.ValueOf(list[1]).Pointer() {
		t.Error("two equal maps were not merged into one")
	}
}
