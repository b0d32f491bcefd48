package plan

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"fedstack.io/fedstack/internal/core/apicatalog"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/util/tree"
)

// Content is an object as it will be applied, except that its namespace and its claim are added later.
type Content struct {
	// Object is shared between plans and must not be modified.
	Object *unstructured.Unstructured
	// Hash changes when the object has to be applied again.
	Hash string
	// JobRunHash is set for a Job. It changes when the Job has to run again.
	JobRunHash string
	// Hook is set if the object is a hook. It is read from the manifest, so an override cannot change it.
	Hook *Hook
	// Nulls has the null fields of a custom resource. Only its schema says which of them are stored.
	Nulls []tree.Pointer

	// duplicates is nil unless list entries were dropped.
	duplicates *duplicates
	// inputs is nil unless the object refers to any.
	inputs *inputUse
	// chartCRD is true for an object from the crds/ folder of a chart.
	chartCRD bool
	// outlineOnly is true for a placeholder that no render of the cluster has.
	outlineOnly bool
}

// serverSetMetadata lists the metadata that an object exported from a cluster carries. In another cluster these
// fields are rejected or harmful: an owner reference to an unknown UID gets the object garbage-collected.
var serverSetMetadata = []string{
	"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp",
	"deletionGracePeriodSeconds", "managedFields", "ownerReferences", "selfLink",
}

// jobControlFields control how a Job runs and not what it runs, so a change to them does not run it again.
var jobControlFields = []string{"suspend", "parallelism", "backoffLimit", "activeDeadlineSeconds", "ttlSecondsAfterFinished"}

// parseContent validates an object and normalizes it the way the API server would, so that it can be compared
// with the live object field by field.
func parseContent(encoded []byte) (Content, error) { return parseObject(encoded, false) }

// parseObject is parseContent. If lenient is true, it first rewrites what Helm and kubectl would accept.
func parseObject(encoded []byte, lenient bool) (Content, error) {
	object := &unstructured.Unstructured{}
	if err := utiljson.Unmarshal(encoded, &object.Object); err != nil {
		return Content{}, errors.New("an item is not a Kubernetes object")
	}
	if err := validateIdentity(object); err != nil {
		return Content{}, err
	}
	id, content := IDOf(object), Content{Object: object}
	if lenient {
		content.duplicates = readLeniently(id, object.Object)
	}
	// In a built-in kind, any other null is the same as an absent field. A custom resource can give it a meaning.
	if apicatalog.IsBuiltInGroup(id.Group) {
		dropNulls(object.Object)
	}
	if err := normalizeMetadata(tree.Object(object.Object, "metadata")); err != nil {
		return Content{}, fmt.Errorf("%s: %w", id, err)
	}
	delete(object.Object, "status")
	if lenient && !apicatalog.IsBuiltInGroup(id.Group) {
		content.Nulls = appendNulls(nil, nil, object.Object)
	}

	switch {
	case id.GroupKind == SecretKind:
		if err := moveStringData(object.Object); err != nil {
			return Content{}, fmt.Errorf("%s: %w", id, err)
		}
	case id.GroupKind == clusterRoleKind && object.Object["aggregationRule"] != nil:
		// The aggregation controller owns the rules, and would overwrite them after every apply.
		delete(object.Object, "rules")
	case id.GroupKind == JobKind:
		content.JobRunHash = hashOf(tree.Without(tree.Object(object.Object, "spec"), jobControlFields...))
	}
	content.Hash = hashOf(object.Object)
	tree.Intern(object.Object)
	return content, nil
}

// definedKind returns the kind that the object defines. It is meaningful only for a CustomResourceDefinition.
func (c Content) definedKind() schema.GroupKind {
	spec := tree.Object(c.Object.Object, "spec")
	return schema.GroupKind{Group: tree.String(spec, "group"), Kind: tree.String(spec, "names", "kind")}
}

func hashOf(decoded tree.Map) string {
	encoded, _ := json.Marshal(decoded) //nolint:errchkjson // It was decoded from JSON.
	return text.Hash(encoded)
}

func validateIdentity(object *unstructured.Unstructured) error {
	if object.GetKind() == "" {
		return errors.New("an object has no kind")
	}
	if version, err := schema.ParseGroupVersion(object.GetAPIVersion()); err != nil || version.Version == "" {
		return fmt.Errorf("%s has no valid apiVersion", object.GetKind())
	}
	if object.GetName() == "" && object.GetGenerateName() != "" {
		return fmt.Errorf("%s has no metadata.name, and only a hook can use generateName", object.GetKind())
	}
	if object.GetName() == "" {
		return fmt.Errorf("%s has no metadata.name", object.GetKind())
	}
	return IDOf(object).validateName()
}

// normalizeMetadata removes what the server sets, and the labels and annotations that are reserved.
func normalizeMetadata(metadata tree.Map) error {
	dropNulls(metadata)
	deleteKeys(metadata, serverSetMetadata...)
	for _, field := range []string{"labels", "annotations"} {
		if isSoleInput(metadata[field]) {
			continue
		}
		entries, err := stringMapField(metadata, field)
		if err != nil {
			return fmt.Errorf("metadata.%w", err)
		}
		maps.DeleteFunc(entries, func(key string, _ any) bool { return IsReservedKey(key) })
		if len(entries) == 0 {
			delete(metadata, field)
		}
	}
	return nil
}

// moveStringData moves a Secret's stringData into data, as the API server would. The server never returns
// stringData, so drift in a value that was applied there could not be detected.
func moveStringData(secret tree.Map) error {
	if isSoleInput(secret["data"]) || isSoleInput(secret["stringData"]) {
		return nil
	}
	data, err := stringMapField(secret, "data")
	if err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(data)) {
		value := tree.String(data, key)
		if _, err := base64.StdEncoding.DecodeString(value); err != nil && len(inputsIn([]byte(value))) == 0 {
			return fmt.Errorf("data.%s is not base64: encode it, or move it to stringData", key)
		}
	}
	stringData, err := stringMapField(secret, "stringData")
	if err != nil {
		return err
	}
	for key := range stringData {
		if data == nil {
			data = tree.Map{}
			secret["data"] = data
		}
		data[key] = base64.StdEncoding.EncodeToString([]byte(tree.String(stringData, key)))
	}
	delete(secret, "stringData")
	return nil
}

// isSoleInput is true for a field that is to be replaced by a value of any type. It is checked once it has that value.
func isSoleInput(field tree.Value) bool {
	text, _ := field.(string)
	_, isInput := soleInputOf(text)
	return isInput
}

// stringMapField returns a field that must be a map of strings. Its errors quote no value, which may be secret.
func stringMapField(parent tree.Map, field string) (tree.Map, error) {
	entries, isMap := parent[field].(tree.Map)
	if !isMap && parent[field] != nil {
		return nil, fmt.Errorf("%s must be a map", field)
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if _, isString := entries[key].(string); !isString {
			return nil, fmt.Errorf("%s.%s must be a string: put it in quotes", field, key)
		}
	}
	return entries, nil
}

// dropNulls removes the null fields of a decoded JSON value, at every depth.
func dropNulls(value any) {
	switch typed := value.(type) {
	case tree.Map:
		for key, child := range typed {
			if child == nil {
				delete(typed, key)
			}
			dropNulls(child)
		}
	case []any:
		for _, child := range typed {
			dropNulls(child)
		}
	}
}

func deleteKeys(object tree.Map, keys ...string) {
	for _, key := range keys {
		delete(object, key)
	}
}
