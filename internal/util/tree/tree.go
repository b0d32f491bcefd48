// Package tree reads and edits decoded JSON without deep copies. A field that is missing or has another type reads as
// the zero value, because objects of any kind pass through here and none may cause a panic. It does no I/O.
package tree

import (
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Value is any JSON value: nil, a bool, an int64, a float64, a string, a []Value or a Map.
type Value = any

// Map is a JSON object.
type Map = map[string]any

// String returns the string at a path.
func String(root Map, path ...string) string { return valueAt[string](root, path) }

// Int returns the integer at a path.
func Int(root Map, path ...string) int64 { return valueAt[int64](root, path) }

// Object returns the object at a path.
func Object(root Map, path ...string) Map { return valueAt[Map](root, path) }

// Objects returns the objects in the list at a path.
func Objects(root Map, path ...string) []Map { return listAt[Map](root, path) }

// Strings returns the strings in the list at a path.
func Strings(root Map, path ...string) []string { return listAt[string](root, path) }

func valueAt[T any](root Map, path []string) T {
	value, _, _ := unstructured.NestedFieldNoCopy(root, path...)
	typed, _ := value.(T)
	return typed
}

func listAt[T any](root Map, path []string) []T {
	var items []T
	for _, item := range valueAt[[]any](root, path) {
		if typed, ok := item.(T); ok {
			items = append(items, typed)
		}
	}
	return items
}

// Without returns a shallow copy of an object that lacks some fields.
func Without(object Map, fields ...string) Map {
	rest := maps.Clone(object)
	for _, field := range fields {
		delete(rest, field)
	}
	return rest
}

// Flatten returns the items of a Kubernetes List, including those of nested Lists. Any other value is returned as the
// only item.
func Flatten(value any) []any {
	object, _ := value.(Map)
	items, hasItems := object["items"]
	list, isList := items.([]any)
	isListKind := strings.HasSuffix(String(object, "kind"), "List") && hasItems && (isList || items == nil)
	if !isListKind {
		return []any{value}
	}
	var flat []any
	for _, item := range list {
		if item != nil {
			flat = append(flat, Flatten(item)...)
		}
	}
	return flat
}
