package manifest

import (
	"fmt"
	"io"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"fedstack.io/fedstack/internal/util/tree"
)

// ReadValues reads a chart's values file, in any form that a file of manifests may have. As in Helm, later documents
// are merged over earlier ones. An empty file gives an empty map.
func ReadValues(file File, reader io.Reader) (tree.Map, error) {
	var in Input
	if err := in.Add(file, reader); err != nil {
		return nil, err
	}
	merged := tree.Map{}
	for _, raw := range in.rawDocuments {
		content, err := in.toJSON(raw)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name, withHint(err, raw.content))
		}
		var document any
		if err := utiljson.Unmarshal(content, &document); err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name, redactParseError(err, file, content))
		}
		values, isMap := document.(tree.Map)
		if !isMap && document != nil {
			return nil, fmt.Errorf("%s: is not a map of names to values", file.Name)
		}
		mergeDocument(merged, values)
	}
	return merged, nil
}

// mergeDocument keeps nulls, which remove a chart's defaults.
func mergeDocument(into, document tree.Map) {
	for key, value := range document {
		earlier, wasMap := into[key].(tree.Map)
		if later, isMap := value.(tree.Map); wasMap && isMap {
			mergeDocument(earlier, later)
		} else {
			into[key] = value
		}
	}
}
