package redact

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/internal/util/tree"
)

// freeFormMaps are the fields whose keys are content too, and not names from a schema.
var freeFormMaps = []string{"annotations", "binaryData", "data", "labels", "matchLabels", "nodeSelector", "selector", "stringData"}

// commonWords would be in a message whatever the object holds. A workload has many of them among its values, as in the
// path /ready, and hiding them would leave no message.
var commonWords = sets.New(strings.Fields(`a an and are at available be been being bound by cannot completed current deleted established
	expected failed field for forbidden generation has have in invalid is it its may must no not observed of on or pending pod pods ready
	replicas required status than that the to updated valid value was with yet`)...)

var smallNumberPattern = regexp.MustCompile(`^\d{1,2}$`)

func isCommonWord(word string) bool {
	return commonWords.Has(strings.ToLower(word)) || smallNumberPattern.MatchString(word)
}

// ObjectMessage is Message for an object of any kind, into which a chart may have copied a secret value. The object's
// identity and the names of its fields stay, and so do a few common words and small counts.
func ObjectMessage(message string, versions ...*unstructured.Unstructured) string {
	// Most reports of progress end here, which saves searching the object.
	if !slices.ContainsFunc(wordPattern.FindAllString(message, -1), func(word string) bool { return !isCommonWord(word) }) {
		return message
	}
	c := newContent()
	c.keepsCommonWords = true
	for _, version := range versions {
		if version == nil {
			continue
		}
		for _, name := range []string{version.GetAPIVersion(), version.GetKind(), version.GetNamespace(), version.GetName()} {
			c.addName(name)
			c.public.Insert(name)
		}
		// The status is where messages come from, and no chart has written it.
		c.addSchemaValue(nil, tree.Without(version.Object, "status"))
	}
	return c.index().redactMessage(message)
}

func (c *secretContent) addSchemaValue(path []string, value any) {
	switch typed := value.(type) {
	case tree.Map:
		isFreeForm := len(path) > 0 && slices.Contains(freeFormMaps, path[len(path)-1])
		for key, child := range typed {
			_, isNested := child.(tree.Map)
			switch {
			case len(path) > 0 && path[0] == "metadata" && isGenerated(path, key):
				continue
			case isFreeForm && !isNested:
				c.addText(key)
			default:
				c.addName(key)
			}
			c.addSchemaValue(append(slices.Clip(path), key), child)
		}
	case []any:
		for _, item := range typed {
			c.addSchemaValue(path, item)
		}
	default:
		c.addValue(value)
	}
}
