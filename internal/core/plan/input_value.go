package plan

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/internal/util/weakcache"
)

const maxPreviewBytes = 120

// ClusterValue is what an output gave in one cluster. Its form is stored, and is also what an entry of a list looks like.
type ClusterValue struct {
	// Cluster is empty for the cluster that has the value itself, so that equal values can share their storage.
	Cluster string          `json:"cluster,omitempty"`
	Value   json.RawMessage `json:"value"`
}

// ValueContent is what an input was resolved to, or a sensitive output. Its form is stored.
type ValueContent struct {
	// Sources has one entry, or for a list one for each cluster, in order.
	Sources []ClusterValue `json:"sources"`
	List    bool           `json:"list,omitempty"`
	// Result is what the input's expression made of them, and Error says why it made nothing.
	Result json.RawMessage `json:"result,omitempty"`
	Error  string          `json:"error,omitempty"`
	// Key is set for a sensitive value. It makes the value's hash, and those of the objects that it goes into, useless
	// for guessing it.
	Key []byte `json:"key,omitempty"`
}

// Sensitive reports whether the value is.
func (c ValueContent) Sensitive() bool { return len(c.Key) > 0 }

// Operand returns the value before the input's expression.
func (c ValueContent) Operand() json.RawMessage {
	if !c.List {
		return c.Sources[0].Value
	}
	encoded, _ := json.Marshal(c.Sources) //nolint:errchkjson // The values are JSON.
	return encoded
}

// JSON returns the value after the input's expression.
func (c ValueContent) JSON() json.RawMessage {
	if c.Result != nil {
		return c.Result
	}
	return c.Operand()
}

// IsFrom reports whether the value was made from exactly these outputs.
func (c ValueContent) IsFrom(sources []ClusterValue, sensitive bool) bool {
	return c.Sensitive() == sensitive && slices.EqualFunc(c.Sources, sources, func(a, b ClusterValue) bool {
		return a.Cluster == b.Cluster && bytes.Equal(a.Value, b.Value)
	})
}

// storedValue is the form of a value that is stored by its hash.
type storedValue struct {
	Format int    `json:"format"`
	Stack  string `json:"stack"`
	ValueContent
}

// Value is a ValueContent that belongs to a stack. It is immutable.
type Value struct {
	ValueContent
	stack   types.NamespacedName
	hash    string
	size    int
	decoded func() tree.Value
	preview func() string
}

// sharedValues lets all clusters share one copy of a value, which for a list of all clusters saves memory for each pair.
var sharedValues weakcache.Cache[Value]

// NewValue returns a stack's value. The content must have a source.
func NewValue(stack types.NamespacedName, content ValueContent) *Value {
	value := &Value{ValueContent: content, stack: stack}
	encoded := value.Encode()
	value.hash, value.size = text.Hash(encoded), len(encoded)
	if shared := sharedValues.Get(value.hash); shared != nil {
		return shared
	}
	value.decoded = sync.OnceValue(func() tree.Value { return DecodeJSON(content.JSON()) })
	value.preview = sync.OnceValue(func() string {
		readable := ReadableJSON(value.decoded())
		if len(readable) <= maxPreviewBytes {
			return readable
		}
		return strings.ToValidUTF8(readable[:maxPreviewBytes], "") + "…"
	})
	sharedValues.Add(value.hash, value)
	return value
}

// DecodeJSON decodes a value that is known to be JSON. Integers stay integers.
func DecodeJSON(encoded json.RawMessage) (decoded tree.Value) {
	_ = utiljson.Unmarshal(encoded, &decoded)
	return decoded
}

// Hash identifies the value. That of a sensitive one is keyed, so a binding may show it.
func (v *Value) Hash() string { return v.hash }

// Preview returns the start of the value, as JSON. It is empty for one that is sensitive, or not valid.
func (v *Value) Preview() string {
	if v.Sensitive() || v.Error != "" {
		return ""
	}
	return v.preview()
}

// Size is that of the stored form.
func (v *Value) Size() int { return v.size }

// Encode returns the stored form.
func (v *Value) Encode() []byte {
	encoded, _ := json.Marshal(storedValue{Format: Format, Stack: v.stack.String(), ValueContent: v.ValueContent}) //nolint:errchkjson // The values are JSON.
	return encoded
}

// DecodeValue returns a stack's value with the given hash. It calls read unless the value is in memory.
func DecodeValue(stack types.NamespacedName, hash string, read func() ([]byte, error)) (*Value, error) {
	// The cache is shared, so a hash alone must not give one stack the content of another.
	if value := sharedValues.Get(hash); value != nil && value.stack == stack {
		return value, nil
	}
	encoded, err := read()
	if err != nil {
		return nil, err
	}
	var stored storedValue
	switch err := json.Unmarshal(encoded, &stored); {
	case err != nil:
		// The error could quote the value.
		return nil, fmt.Errorf("value %s is not valid JSON", hash)
	case stored.Format != Format:
		return nil, fmt.Errorf("value %s has format %d, but this release reads format %d: upgrade the controller", hash, stored.Format, Format)
	case stored.Stack != stack.String():
		return nil, fmt.Errorf("value %s belongs to another stack", hash)
	}
	return NewValue(stack, stored.ValueContent), nil
}

// ValueSet has the values that a cluster's inputs had at one time, by Input.Key. It is immutable.
type ValueSet struct{ ByKey map[string]*Value }

// Of returns nil if the set, which may be nil itself, has no value for an input.
func (s *ValueSet) Of(input *Input) *Value {
	if s == nil {
		return nil
	}
	return s.ByKey[input.Key]
}
