package plan

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/internal/util/weakcache"
)

// interned has rendered objects by the hash of their content.
var interned weakcache.Cache[unstructured.Unstructured]

// intern returns one shared object for all equal content, so that an override or a chart that gives the same result
// in many clusters uses its memory only once.
func intern(content Content) *unstructured.Unstructured {
	return interned.Intern(content.Hash, content.Object)
}
