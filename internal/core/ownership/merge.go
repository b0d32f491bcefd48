package ownership

import (
	"maps"
	"slices"
	"strconv"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"fedstack.io/fedstack/internal/util/tree"
)

// location is a place in an object, both as managedFields and as ignoreFields would name it.
type location struct {
	path    fieldpath.Path
	pointer tree.Pointer
}

func (l location) field(name string) location {
	return location{append(slices.Clip(l.path), fieldpath.PathElement{FieldName: &name}), append(slices.Clip(l.pointer), name)}
}

func (l location) entry(step fieldpath.PathElement, index int) location {
	return location{append(slices.Clip(l.path), step), append(slices.Clip(l.pointer), strconv.Itoa(index))}
}

// push is field or entry for a depth-first walk. The result shares memory with its siblings, until it is cloned.
func (l location) push(step fieldpath.PathElement, name string) location {
	return location{append(l.path, step), append(l.pointer, name)}
}

func (l location) clone() location { return location{slices.Clone(l.path), slices.Clone(l.pointer)} }

func (l location) isEntry() bool { return l.path[len(l.path)-1].FieldName == nil }

// name is empty for a list entry.
func (l location) name() string {
	if len(l.path) == 0 || l.isEntry() {
		return ""
	}
	return l.pointer[len(l.pointer)-1]
}

// extraField is a field or a list entry that a live object has, and its desired content lacks.
type extraField struct {
	location
	value any
	// missingEntries are the desired entries that are missing from the list which this is an entry of.
	missingEntries []any
}

// merge sets a desired value in a live one, as server-side apply would, and changes neither. What becomes of each extra
// field is up to keep, which returns nil to leave it out.
func (o fieldOwners) merge(live, desired any, at location, keep func(extraField) any) any {
	switch wanted := desired.(type) {
	case tree.Map:
		fields, isMap := live.(tree.Map)
		if !isMap || o.isAtomic(at.path) {
			return desired
		}
		merged := maps.Clone(wanted)
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			if child, isDesired := wanted[name]; isDesired {
				merged[name] = o.merge(fields[name], child, at.field(name), keep)
			} else if fields[name] == nil {
				merged[name] = nil
			} else if kept := keep(extraField{location: at.field(name), value: fields[name]}); kept != nil {
				merged[name] = kept
			}
		}
		return merged
	case []any:
		items, _ := live.([]any)
		if keys, isMerged := o.listKeys(at.path); isMerged {
			return o.mergeEntries(items, wanted, keys, at, keep)
		}
	}
	return desired
}

// mergeEntries puts the desired entries in their order. An extra entry stays ahead of those that it preceded.
func (o fieldOwners) mergeEntries(live, desired []any, keys []string, at location, keep func(extraField) any) []any {
	liveIndexes := pairEntries(desired, live, keys)
	var missing []any
	for i, item := range desired {
		if liveIndexes[i] < 0 {
			missing = append(missing, item)
		}
	}
	merged, next := []any{}, 0
	keepExtrasBefore := func(end int) {
		for ; next < end; next++ {
			step := stepOf(live[next], keys)
			// An update can add a second entry with the same key, and an apply removes it.
			if slices.ContainsFunc(liveIndexes, func(paired int) bool { return paired >= 0 && step.Equals(stepOf(live[paired], keys)) }) {
				continue
			}
			if kept := keep(extraField{location: at.entry(step, next), value: live[next], missingEntries: missing}); kept != nil {
				merged = append(merged, kept)
			}
		}
	}
	for i, item := range desired {
		if paired := liveIndexes[i]; paired >= 0 {
			keepExtrasBefore(paired)
			item = o.merge(live[paired], item, at.entry(stepOf(live[paired], keys), i), keep)
		}
		merged = append(merged, item)
	}
	keepExtrasBefore(len(live))
	return merged
}

// pairEntries returns, for each desired entry of a merged list, the index of its live entry, or -1.
func pairEntries(desired, live []any, keys []string) []int {
	steps := make([]fieldpath.PathElement, len(live))
	for i, item := range live {
		steps[i] = stepOf(item, keys)
	}
	paired := make([]int, len(desired))
	for i, item := range desired {
		paired[i] = slices.IndexFunc(steps, stepOf(item, keys).Equals)
	}
	// The rest may leave a part of their key to its default.
	for i, item := range desired {
		for j := 0; paired[i] < 0 && j < len(steps); j++ {
			if matchesItem(steps[j], item) && !slices.Contains(paired, j) {
				paired[i] = j
			}
		}
	}
	return paired
}

// stepOf returns the path element of a merged list's entry.
func stepOf(item any, keys []string) fieldpath.PathElement {
	if len(keys) == 0 {
		return fieldpath.PathElement{Value: new(value.NewValueInterface(item))}
	}
	fields, _ := item.(tree.Map)
	key := value.FieldList{}
	for _, name := range keys {
		if fields[name] != nil {
			key = append(key, value.Field{Name: name, Value: value.NewValueInterface(fields[name])})
		}
	}
	return fieldpath.PathElement{Key: &key}
}

// extraFields returns the outermost fields of a live value that a desired one lacks.
func (o fieldOwners) extraFields(live, desired any, at location) (extras []extraField) {
	o.merge(live, desired, at, func(extra extraField) any {
		extras = append(extras, extra)
		return nil
	})
	return extras
}

// partsOf returns the fields or entries of an extra field. A list entry and an atomic value have none.
func (o fieldOwners) partsOf(extra extraField) []extraField {
	if extra.isEntry() {
		return nil
	}
	return o.extraFields(extra.value, emptyLike(extra.value), extra.location)
}

func emptyLike(container any) any {
	if _, isList := container.([]any); isList {
		return []any{}
	}
	return tree.Map{}
}
