package manifest

import (
	"bytes"

	"go.yaml.in/yaml/v3"
)

// aliasedBytes estimates how much a document grows when its aliases are expanded, without expanding
// them. The parser's own guard counts nodes, and lets many aliases of one long string through.
func aliasedBytes(document []byte) int {
	var root yaml.Node
	// A document that does not parse gets its error from the real reading.
	if bytes.IndexByte(document, '*') < 0 || yaml.Unmarshal(document, &root) != nil {
		return 0
	}
	growth, sizes := 0, map[*yaml.Node]int{}
	var measure func(*yaml.Node) int
	measure = func(node *yaml.Node) int {
		if node.Kind == yaml.AliasNode {
			// An anchor comes before its aliases, so it is measured, unless it holds this one.
			growth = min(growth+sizes[node.Alias], MaxBytes+1)
			return sizes[node.Alias]
		}
		size := len(node.Value) + 1
		for _, child := range node.Content {
			size = min(size+measure(child), MaxBytes+1)
		}
		if node.Anchor != "" {
			sizes[node] = size
		}
		return size
	}
	measure(&root)
	return growth
}
