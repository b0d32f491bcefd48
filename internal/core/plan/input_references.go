package plan

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/scheduler"
)

// maxInsertedBytes limits what inputs add to one object, or to a chart's values. No API server stores more.
const maxInsertedBytes = 3 << 20

// InputValue is the value of an input, ready to be put into objects.
type InputValue struct {
	// Value is shared, and must not be modified.
	Value     tree.Value
	Sensitive bool
	// key is the secret key for the hashes of what a sensitive value goes into.
	key []byte
}

// inputNameOf returns the name of the input that a match of valueReference stands for, and false if it is anything else.
func inputNameOf(reference string) (name string, isInput bool) {
	return argumentOf(reference, inputPrefix)
}

// soleInputOf is inputNameOf for any string. It is true if the string is nothing but one reference.
func soleInputOf(text string) (name string, isInput bool) {
	name, isInput = inputNameOf(text)
	return name, isInput && valueReference.FindString(text) == text
}

// inputsIn returns the names of the inputs that some text refers to.
func inputsIn(text []byte) (names sets.Set[string]) {
	if !bytes.Contains(text, []byte(inputPrefix)) {
		return nil
	}
	names = sets.New[string]()
	for _, match := range valueReference.FindAll(text, -1) {
		if name, isInput := inputNameOf(string(match)); isInput {
			names.Insert(name)
		}
	}
	return names
}

// walkReferences visits the references to inputs in a decoded value, in a fixed order.
func walkReferences(path tree.Pointer, value tree.Value, visit func(path tree.Pointer, name string, inKey bool)) {
	inText := func(text string, inKey bool) {
		for _, name := range sets.List(inputsIn([]byte(text))) {
			visit(path, name, inKey)
		}
	}
	switch typed := value.(type) {
	case string:
		inText(typed, false)
	case tree.Map:
		for _, key := range slices.Sorted(maps.Keys(typed)) {
			inText(key, true)
			walkReferences(append(slices.Clip(path), key), typed[key], visit)
		}
	case []tree.Value:
		for i, item := range typed {
			walkReferences(append(slices.Clip(path), strconv.Itoa(i)), item, visit)
		}
	}
}

func isSecretData(path tree.Pointer) bool {
	return len(path) > 0 && (path[0] == "data" || path[0] == "stringData")
}

func undeclaredInputError(name string) error {
	return fmt.Errorf("the member has no input %s: add it to inputs, or write $%s%s) for the literal text", name, inputPrefix, name)
}

func sensitiveInputError(name string) error {
	return fmt.Errorf("input %s is sensitive, so it can only be a value in a Secret's data or in a chart's values", name)
}

// substitution replaces inputs and per-cluster values in one decoded document. It reads each string once, so nothing
// that a value contains is ever taken for a reference, or for JSON. Its errors quote no value.
type substitution struct {
	cluster scheduler.Cluster
	inputs  map[string]InputValue
	// isSecret is true for a Secret, and forChart for a chart's values.
	isSecret, forChart bool

	inserted int
	err      error
}

func (s *substitution) inJSON(encoded []byte) ([]byte, error) {
	var document tree.Map
	if err := utiljson.Unmarshal(encoded, &document); err != nil {
		return nil, err
	}
	replaced := tree.Map{}
	for _, field := range slices.Sorted(maps.Keys(document)) {
		s.setField(replaced, field, document[field], s.forChart || s.isSecret && isSecretData(tree.Pointer{field}))
	}
	if s.err != nil {
		return nil, s.err
	}
	return json.Marshal(replaced)
}

func (s *substitution) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *substitution) setField(fields tree.Map, key string, value tree.Value, maySeeSecrets bool) {
	key = s.inText(key, false)
	if _, taken := fields[key]; taken {
		s.fail(errors.New("an input gives a map the same key twice"))
	}
	fields[key] = s.inValue(value, maySeeSecrets)
}

func (s *substitution) inValue(value tree.Value, maySeeSecrets bool) tree.Value {
	switch typed := value.(type) {
	case string:
		if name, isInput := soleInputOf(typed); isInput {
			whole, _ := s.insert(name, maySeeSecrets)
			return whole
		}
		return s.inText(typed, maySeeSecrets)
	case tree.Map:
		fields := make(tree.Map, len(typed))
		for _, key := range slices.Sorted(maps.Keys(typed)) {
			s.setField(fields, key, typed[key], maySeeSecrets)
		}
		return fields
	case []tree.Value:
		for i, item := range typed {
			typed[i] = s.inValue(item, maySeeSecrets)
		}
	}
	return value
}

func (s *substitution) inText(text string, maySeeSecrets bool) string {
	if !strings.Contains(text, valuePrefix) {
		return text
	}
	var last string
	replaced := valueReference.ReplaceAllStringFunc(text, func(reference string) string {
		if name, isInput := inputNameOf(reference); isInput {
			_, asText := s.insert(name, maySeeSecrets)
			last = name
			return asText
		}
		value, err := clusterValueOf(reference, s.cluster)
		s.fail(err)
		return value
	})
	// A value can also complete the braces that stand next to it.
	if s.forChart && strings.Count(replaced, templateStart) > strings.Count(text, templateStart) {
		s.fail(templateError(last))
	}
	return replaced
}

// insert returns an input's value as it is, and as text. The text of anything but a string is its JSON.
func (s *substitution) insert(name string, maySeeSecrets bool) (whole tree.Value, asText string) {
	input, declared := s.inputs[name]
	if s.err == nil {
		asText = textOf(input.Value)
	}
	switch s.inserted += len(asText); {
	case !declared:
		s.fail(undeclaredInputError(name))
	case input.Sensitive && !maySeeSecrets:
		s.fail(sensitiveInputError(name))
	case s.forChart && strings.Contains(asText, templateStart):
		s.fail(templateError(name))
	case s.inserted > maxInsertedBytes:
		s.fail(fmt.Errorf("input %s makes it too large: inputs may add up to %d MiB", name, maxInsertedBytes>>20))
	}
	return input.Value, asText
}

func textOf(value tree.Value) string {
	if text, isString := value.(string); isString {
		return text
	}
	return ReadableJSON(value)
}

// ReadableJSON encodes a value, and leaves characters such as & as they are.
func ReadableJSON(value tree.Value) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) //nolint:errchkjson // It was decoded from JSON.
	return strings.TrimSuffix(text.String(), "\n")
}

const templateStart = "{{"

func templateError(name string) error {
	return fmt.Errorf("input %s contains %s, which a chart could run as a template", name, templateStart)
}
