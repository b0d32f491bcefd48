package manifest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"fedstack.io/fedstack/internal/util/tree"
)

// rawDocument is one YAML document or JSON value that has not been parsed yet.
type rawDocument struct {
	file File
	// number is its position in the file, from 1.
	number  int
	content []byte
}

// Parse returns the objects of all files, in order. A List gives its items, and an empty document gives nothing.
func (in *Input) Parse() ([]Document, error) {
	var documents []Document
	err := in.Visit(func(document Document) error {
		documents = append(documents, document)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return documents, nil
}

// Visit is Parse for a caller that need not have all objects decoded at once. It stops at the first error.
func (in *Input) Visit(visit func(Document) error) error {
	count := 0
	for _, raw := range in.rawDocuments {
		source := fmt.Sprintf("%s: document %d", raw.file.Name, raw.number)
		objects, err := in.parseDocument(raw)
		if err != nil {
			return fmt.Errorf("%s: %w", source, withHint(err, raw.content))
		}
		if count += len(objects); count > MaxObjects {
			return fmt.Errorf("%s: %w", source, errTooManyObjects)
		}
		for _, object := range objects {
			if err := visit(Document{Source: source, Group: raw.file.Group, Object: object}); err != nil {
				return fmt.Errorf("%s: %w", source, err)
			}
		}
	}
	return nil
}

func (in *Input) parseDocument(raw rawDocument) ([]*unstructured.Unstructured, error) {
	content, err := in.toJSON(raw)
	if err != nil {
		return nil, err
	}
	var value any
	if err := utiljson.Unmarshal(content, &value); err != nil {
		return nil, redactParseError(err, raw.file, content)
	}
	if value == nil {
		return nil, nil
	}
	var objects []*unstructured.Unstructured
	for _, item := range tree.Flatten(value) {
		fields, isObject := item.(tree.Map)
		object := &unstructured.Unstructured{Object: fields}
		switch {
		case !isObject:
			return nil, errors.New("is not a Kubernetes object with an apiVersion and a kind")
		case object.GetKind() == "" || object.GetAPIVersion() == "":
			return nil, errors.New("must have both a kind and an apiVersion")
		}
		objects = append(objects, object)
	}
	return objects, nil
}

// toJSON counts a YAML document's aliases against MaxBytes before it expands them.
func (in *Input) toJSON(raw rawDocument) ([]byte, error) {
	if json.Valid(raw.content) {
		return raw.content, nil
	}
	aliasBytes, err := precheckYAML(raw.content)
	if err != nil {
		return nil, err
	}
	in.totalBytes += aliasBytes
	if in.totalBytes > MaxBytes {
		return nil, fmt.Errorf("with its aliases expanded, %w", errTooLarge)
	}
	content, err := yaml.YAMLToJSON(raw.content)
	if err != nil {
		return nil, redactParseError(err, raw.file, raw.content)
	}
	return content, nil
}

// splitDocuments splits a stream of JSON values, or else a stream of YAML documents, as kubectl does.
func splitDocuments(content []byte) ([][]byte, error) {
	if values, isJSON := splitJSON(content); isJSON {
		return values, nil
	}
	var documents [][]byte
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(content)))
	for {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
}

func splitJSON(content []byte) (values [][]byte, isJSON bool) {
	decoder := json.NewDecoder(bytes.NewReader(content))
	for {
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return values, errors.Is(err, io.EOF)
		}
		values = append(values, value)
	}
}
