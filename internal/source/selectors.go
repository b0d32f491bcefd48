package source

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/plan"
	"fedstack.io/fedstack/internal/tree"
)

const (
	// maxSeparateSelectors is how many selectors that differ only in their values get a query each.
	maxSeparateSelectors = 8
	// selectorsPerQuery keeps the URL of a shared query short enough for proxies.
	selectorsPerQuery = 50
)

// sharedQueries has, for some selectors, a wider one to ask the hub for, so that they share a watch.
type sharedQueries map[*v1alpha1.SourceSelector]labels.Selector

func shareQueries(stack *v1alpha1.FederatedStack) sharedQueries {
	type form struct {
		kind v1alpha1.SourceKind
		keys string
	}
	alike := map[form][]*v1alpha1.SourceSelector{}
	for i := range stack.Spec.Members {
		member := &stack.Spec.Members[i]
		if selector := member.Selector; selector != nil && len(selector.LabelSelector.MatchExpressions) == 0 && plan.CheckSource(member) == nil {
			key := form{selector.SourceKind, strings.Join(slices.Sorted(maps.Keys(selector.LabelSelector.MatchLabels)), ",")}
			alike[key] = append(alike[key], selector)
		}
	}
	shared := sharedQueries{}
	for _, selectors := range alike {
		if len(selectors) <= maxSeparateSelectors {
			continue
		}
		for some := range slices.Chunk(selectors, selectorsPerQuery) {
			query := anyOf(some)
			for _, selector := range some {
				shared[selector] = query
			}
		}
	}
	return shared
}

// anyOf selects at least what each of some selectors with the same keys does.
func anyOf(selectors []*v1alpha1.SourceSelector) labels.Selector {
	wide := &metav1.LabelSelector{}
	for key := range selectors[0].LabelSelector.MatchLabels {
		values := sets.New[string]()
		for _, selector := range selectors {
			values.Insert(selector.LabelSelector.MatchLabels[key])
		}
		wide.MatchExpressions = append(wide.MatchExpressions, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: sets.List(values)})
	}
	query, _ := metav1.LabelSelectorAsSelector(wide) // Its parts have been checked.
	return query
}

func (s sharedQueries) selectFrom(hub Hub, selector *v1alpha1.SourceSelector) ([]*unstructured.Unstructured, error) {
	query, isShared := s[selector]
	if !isShared {
		query, _ = metav1.LabelSelectorAsSelector(&selector.LabelSelector) // It has been checked.
		return hub.Select(selector.SourceKind, query)
	}
	objects, err := hub.Select(selector.SourceKind, query)
	return slices.DeleteFunc(objects, func(object *unstructured.Unstructured) bool {
		for key, value := range selector.LabelSelector.MatchLabels {
			if tree.String(object.Object, "metadata", "labels", key) != value {
				return true
			}
		}
		return false
	}), err
}
