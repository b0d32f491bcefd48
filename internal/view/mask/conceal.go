package mask

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"fedstack.io/fedstack/internal/util/tree"
)

// Placeholder stands for a masked value. As a key, it stands for all the entries of a map whose keys are masked.
const Placeholder = "***"

// maskedValues has the values that were masked in one version of an object, by path and in order.
type maskedValues map[string][]string

// concealer masks one version of an object.
type concealer struct {
	allowed *allowlist
	// keysOnly leaves all values but the name as they are, for the masking that every Secret gets.
	keysOnly bool
	// other is from the version that this one is compared with. A value that differs from it gets the suffix.
	other  maskedValues
	suffix string

	masked maskedValues
}

// concealPair returns copies of two versions of an object that have only what is allowed, and in which a masked value
// that changes still differs. Either version may be nil. It also returns the values that it masked.
func concealPair(allowed *allowlist, keysOnly bool, before, after tree.Map) (maskedBefore, maskedAfter tree.Map, values []string) {
	conceal := func(object tree.Map, other maskedValues, suffix string) (tree.Map, maskedValues) {
		c := concealer{allowed: allowed, keysOnly: keysOnly, other: other, suffix: suffix, masked: maskedValues{}}
		return c.concealMap("", object), c.masked
	}
	_, inAfter := conceal(after, nil, "")
	maskedBefore, inBefore := conceal(before, inAfter, " (before)")
	maskedAfter, _ = conceal(after, inBefore, " (after)")
	return maskedBefore, maskedAfter, slices.Concat(slices.Concat(slices.Collect(maps.Values(inBefore)), slices.Collect(maps.Values(inAfter)))...)
}

func (c *concealer) conceal(path string, value any) any {
	switch typed := value.(type) {
	case nil:
		return nil
	case tree.Map:
		return c.concealMap(path, typed)
	case []any:
		entries := make([]any, len(typed))
		for i, entry := range typed {
			entries[i] = c.conceal(entryPath(path, entry), entry)
		}
		return entries
	}
	isIdentity := path == fieldPath(fieldPath("", "metadata"), "name") || path == fieldPath(fieldPath("", "metadata"), "namespace")
	if c.keysOnly && !isIdentity {
		return value
	}
	lines, changed := linesOf(value), false
	for i, line := range lines {
		if !c.allowed.allowsLeaf(path, line) {
			lines[i], changed = c.mask(path, line), true
		}
	}
	if !changed {
		return value
	}
	return strings.Join(lines, "\n")
}

func (c *concealer) concealMap(path string, fields tree.Map) tree.Map {
	if fields == nil {
		return nil
	}
	shown, hidden := tree.Map{}, tree.Map{}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if c.allowed.allowsName(key) {
			shown[key] = c.conceal(fieldPath(path, key), fields[key])
		} else {
			hidden[key] = fields[key]
		}
	}
	if len(hidden) > 0 {
		encoded, _ := json.Marshal(hidden) //nolint:errchkjson // It was decoded from JSON.
		shown[Placeholder] = c.mask(fieldPath(path, Placeholder), string(encoded))
	}
	return shown
}

func (c *concealer) mask(path, value string) string {
	position := len(c.masked[path])
	c.masked[path] = append(c.masked[path], value)
	if others := c.other[path]; position < len(others) && others[position] != value {
		return Placeholder + c.suffix
	}
	return Placeholder
}
