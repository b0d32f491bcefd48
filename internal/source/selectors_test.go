package source

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/testkit"
)

// askedHub notes the queries that a Watched would have a watch for.
type askedHub struct {
	Given
	queries sets.Set[string]
}

func (h askedHub) Select(kind v1alpha1.SourceKind, selector labels.Selector) ([]*unstructured.Unstructured, error) {
	h.queries.Insert(selector.String())
	return h.Given.Select(kind, selector)
}

func TestManySelectorsShareQueries(t *testing.T) {
	for count, want := range map[int]int{8: 8, 60: 2} {
		hub := askedHub{Given: Given{Namespace: "shop"}, queries: sets.New[string]()}
		var members []string
		for i := range count {
			members = append(members, fmt.Sprintf("{name: m%d, selector: {apiVersion: v1, kind: ConfigMap, labelSelector: {matchLabels: {app: a%[1]d, tier: t%d}}}}", i, i%2))
			for tier := range 2 {
				hub.Objects = append(hub.Objects, testkit.Object(t, fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: x%d-%d, labels: {app: a%[1]d, tier: t%[2]d}}}", i, tier)))
			}
		}
		stack := testkit.Stack(t, "app", "members: ["+strings.Join(members, ", ")+"]")
		found := Find(stack, hub)
		if len(hub.queries) != want {
			t.Errorf("%d selectors made %d queries, want %d", count, len(hub.queries), want)
		}
		for i := range count {
			if objects := found.objects[fmt.Sprint("m", i)]; len(objects) != 1 || objects[0].GetName() != fmt.Sprintf("x%d-%d", i, i%2) {
				t.Errorf("member m%d of %d got %v", i, count, objects)
			}
		}
	}
}
