package mask

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/tree"
)

// decoy is what replaces each secret value in one render.
type decoy struct {
	letters string
	// minLength and extraLength decide the length of a string. It is a multiple of four, and so valid base64.
	minLength, extraLength int
	number                 int64
	boolean                bool
	// absent leaves the secret values out instead, for a chart that refuses the decoys.
	absent bool
}

var (
	// decoys differ from each other in every character and in length. So what a chart computes from a secret value
	// differs between their renders, even where one of them happens to agree with the real one.
	decoys = []decoy{
		{letters: "bcdfghjklm", minLength: 16, number: 3},
		{letters: "npqrstvwxz", minLength: 16, extraLength: 12, number: 14, boolean: true},
	}
	noSecrets = decoy{absent: true}
)

// text is at least as long as the original, which a schema may ask for.
func (d decoy) text(length int) string {
	length = (max(length, d.minLength)+3)/4*4 + d.extraLength
	return strings.Repeat(d.letters, length/len(d.letters)+1)[:length]
}

// replace returns a value of the same shape. A key stays only if isPublicKey accepts it.
func (d decoy) replace(value any, isPublicKey func(string) bool) any {
	switch typed := value.(type) {
	case nil:
		return nil
	case bool:
		return d.boolean
	case string:
		if typed == "" {
			return typed
		}
		return d.text(len(typed))
	case []any:
		entries := make([]any, len(typed))
		for i, entry := range typed {
			entries[i] = d.replace(entry, isPublicKey)
		}
		return entries
	case tree.Map:
		return d.replaceMap(typed, isPublicKey)
	}
	return d.number
}

func (d decoy) replaceMap(fields tree.Map, isPublicKey func(string) bool) tree.Map {
	replaced := make(tree.Map, len(fields))
	for i, key := range slices.Sorted(maps.Keys(fields)) {
		value := d.replace(fields[key], isPublicKey)
		if !isPublicKey(key) {
			key = d.text(0) + strconv.Itoa(i)
		}
		replaced[key] = value
	}
	return replaced
}

// values returns a chart's merged values, with decoys for those that come from Secrets or sensitive inputs.
func (d decoy) values(input plan.ChartInput, words vocabulary) (json.RawMessage, error) {
	input.Layers = slices.Clone(input.Layers)
	for i, layer := range input.Layers {
		switch {
		case layer.Secret && d.absent:
			input.Layers[i].Values = nil
		case layer.Secret:
			input.Layers[i].Values = d.replaceMap(layer.Values, words.hasKey)
		}
	}
	input.Inputs = maps.Clone(input.Inputs)
	for name, value := range input.Inputs {
		switch {
		case value.Sensitive && d.absent:
			value.Value = ""
		case value.Sensitive:
			value.Value = d.replace(value.Value, words.hasKey)
		}
		input.Inputs[name] = value
	}
	return input.Values()
}

// lookup gives decoys for the content of Secrets. It hides the objects for which isOwn is true, because the chart may
// have copied a secret value into them earlier.
func (d decoy) lookup(actual renderer.Lookup, isOwn func(plan.ID) bool) renderer.Lookup {
	replace := func(fields tree.Map) tree.Map {
		switch id := plan.IDOf(&unstructured.Unstructured{Object: fields}); {
		case id.GroupKind == plan.SecretKind && !d.absent:
			return d.secret(fields)
		case id.GroupKind == plan.SecretKind, isOwn(id):
			return nil
		}
		return fields
	}
	return func(ctx context.Context, request renderer.LookupRequest) (json.RawMessage, error) {
		encoded, err := actual(ctx, request)
		if encoded == nil || err != nil {
			return nil, err
		}
		var found tree.Map
		if err := utiljson.Unmarshal(encoded, &found); err != nil {
			return nil, err
		}
		if request.Name != "" {
			if found = replace(found); found == nil {
				return nil, nil
			}
			return json.Marshal(found)
		}
		items := []tree.Map{}
		for _, item := range tree.Objects(found, "items") {
			// The items of a list need not name their kind.
			item["apiVersion"], item["kind"] = request.APIVersion, request.Kind
			if item = replace(item); item != nil {
				items = append(items, item)
			}
		}
		found["items"] = items
		return json.Marshal(found)
	}
}

// secret keeps what a masked Secret shows too: its identity, its type and its keys.
func (d decoy) secret(actual tree.Map) tree.Map {
	anyKey := func(string) bool { return true }
	data, metadata := tree.Map{}, tree.Object(actual, "metadata")
	for key := range tree.Object(actual, "data") {
		length := base64.StdEncoding.DecodedLen(len(tree.String(actual, "data", key)))
		data[key] = base64.StdEncoding.EncodeToString([]byte(d.text(length)))
	}
	return tree.Map{
		"apiVersion": actual["apiVersion"], "kind": actual["kind"], "type": actual["type"], "data": data,
		"metadata": tree.Map{
			"name": metadata["name"], "namespace": metadata["namespace"],
			"labels":      d.replaceMap(tree.Object(metadata, "labels"), anyKey),
			"annotations": d.replaceMap(tree.Object(metadata, "annotations"), anyKey),
		},
	}
}
