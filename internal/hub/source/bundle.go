package source

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"iter"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/kube/manifest"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/util/tree"
)

// Digest returns the digest of a bundle, given the ConfigMaps or Secrets that it names.
func Digest(objects []*unstructured.Unstructured) string {
	sum := sha256.New()
	for _, object := range objects {
		for _, content := range FilesIn(object) {
			sum.Write(content)
		}
	}
	return "sha256:" + hex.EncodeToString(sum.Sum(nil))
}

// FilesIn yields each key of a ConfigMap or Secret with its content, sorted by key.
func FilesIn(object *unstructured.Unstructured) iter.Seq2[string, []byte] {
	plainField, encodedField := "data", "binaryData"
	if object.GetKind() == plan.SecretKind.Kind {
		plainField, encodedField = "stringData", "data"
	}
	plain, encoded := tree.Object(object.Object, plainField), tree.Object(object.Object, encodedField)
	return func(yield func(string, []byte) bool) {
		for _, key := range sets.List(sets.KeySet(plain).Union(sets.KeySet(encoded))) {
			content := []byte(tree.String(plain, key))
			if plain[key] == nil {
				// The error is ignored, because damaged content fails later, when it is parsed.
				content, _ = base64.StdEncoding.DecodeString(tree.String(encoded, key))
			}
			if !yield(key, content) {
				return
			}
		}
	}
}

// addBundle checks the digest of a member's bundle, and adds its files to the input.
func addBundle(input *manifest.Input, member *v1alpha1.Member, objects []*unstructured.Unstructured) error {
	bundle := member.Bundle
	if bundle.Digest != "" {
		if actual := Digest(objects); actual != bundle.Digest {
			return &PendingError{
				Member: member.Name,
				Source: bundle.Kind + " " + text.List(bundle.Names),
				Err:    fmt.Errorf("the content has another digest, %s", actual),
			}
		}
	}
	for _, object := range objects {
		for key, content := range FilesIn(object) {
			file := manifest.File{
				Name:   fmt.Sprintf("member %s: %s %s, key %s", member.Name, bundle.Kind, object.GetName(), key),
				Group:  member.Name,
				Secret: bundle.Kind == plan.SecretKind.Kind,
			}
			if err := input.Add(file, bytes.NewReader(content)); err != nil {
				return err
			}
		}
	}
	return nil
}

// encodeBundles returns the objects in the files that addBundle has added, by member.
func encodeBundles(input *manifest.Input) (map[string][]json.RawMessage, error) {
	bundles := map[string][]json.RawMessage{}
	err := input.Visit(func(document manifest.Document) error {
		encoded, err := json.Marshal(document.Object.Object)
		bundles[document.Group] = append(bundles[document.Group], encoded)
		return err
	})
	return bundles, err
}
