package plan

import (
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/util/weakcache"
)

// interned has rendered objects by the hash of their content.
var interned weakcache.Cache[unstructured.Unstructured]

// intern returns one shared object for all equal content, so that an override or a chart that gives the same result
// in many clusters uses its memory only once.
func intern(content Content) *unstructured.Unstructured {
	return interned.Intern(content.Hash, content.Object)
}

// parsedObject is an object of a revision in both of its forms. A pointer to its field keeps all of it alive.
type parsedObject struct {
	encoded json.RawMessage
	content Content
	object  unstructured.Unstructured
}

var parsedObjects weakcache.Cache[parsedObject]

// parseShared is parseObject, except that all revisions with an equal object share it, and its encoded form too.
func parseShared(encoded json.RawMessage, lenient bool) (Content, json.RawMessage, error) {
	key := fmt.Sprint(text.Hash(encoded), lenient)
	parsed := parsedObjects.Get(key)
	if parsed == nil {
		content, err := parseObject(encoded, lenient)
		if err != nil {
			return content, encoded, err
		}
		parsed = &parsedObject{encoded: encoded, content: content, object: *content.Object}
		parsed = parsedObjects.Intern(key, parsed)
	}
	content := parsed.content
	content.Object = &parsed.object
	return content, parsed.encoded, nil
}
