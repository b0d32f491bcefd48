package create

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/tree"
)

const (
	// targetBundleBytes is what fits, after base64, in the last-applied annotation of kubectl apply.
	targetBundleBytes = 150 << 10
	// maxBundleBytes is the limit for a single large object. An object is never split, so it may fill a ConfigMap or Secret.
	maxBundleBytes = corev1.MaxSecretSize - 1<<10

	plainKey   = "manifests.yaml"
	gzippedKey = plainKey + ".gz"
	archiveKey = "chart.tgz"
)

// buildBundles writes a member's objects into as many ConfigMaps or Secrets as they need. Objects that fit in one stay
// plain text, so that Git can show what changes.
func buildBundles(stack *v1alpha1.FederatedStack, draft *memberDraft) ([]*unstructured.Unstructured, error) {
	var documents [][]byte
	totalBytes := 0
	for _, object := range draft.objects {
		encoded, err := yaml.Marshal(object.Object.Object)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", object.Source, err)
		}
		document := append([]byte("---\n"), encoded...)
		documents = append(documents, document)
		totalBytes += len(document)
	}
	if totalBytes <= targetBundleBytes {
		return []*unstructured.Unstructured{newBundle(stack, draft.name, draft.hasSecret(), 0, plainKey, slices.Concat(documents...))}, nil
	}

	var bundles []*unstructured.Unstructured
	var compressed bytes.Buffer
	// The compressor writes to memory, so it cannot fail.
	compressor := gzip.NewWriter(&compressed)
	for i, document := range documents {
		_, _ = compressor.Write(document)
		_ = compressor.Flush()
		// The next document counts at its full size, because it may not compress at all.
		if i+1 < len(documents) && compressed.Len()+len(documents[i+1]) <= targetBundleBytes {
			continue
		}
		_ = compressor.Close()
		if compressed.Len() > maxBundleBytes {
			object := draft.objects[i]
			return nil, fmt.Errorf("%s: %s is larger than 1 MiB even when gzipped, so no bundle can store it: split it into smaller objects",
				object.Source, object.writtenID)
		}
		bundles = append(bundles, newBundle(stack, draft.name, draft.hasSecret(), len(bundles), gzippedKey, compressed.Bytes()))
		compressed.Reset()
		compressor.Reset(&compressed)
	}
	return bundles, nil
}

// buildArchiveBundles cuts a packaged chart into Secrets, since its values.yaml may have passwords.
func buildArchiveBundles(stack *v1alpha1.FederatedStack, member string, archive []byte) (bundles []*unstructured.Unstructured) {
	for piece := range slices.Chunk(archive, targetBundleBytes) {
		bundles = append(bundles, newBundle(stack, member, true, len(bundles), archiveKey, piece))
	}
	return bundles
}

func newBundle(stack *v1alpha1.FederatedStack, member string, isSecret bool, index int, key string, content []byte) *unstructured.Unstructured {
	kind, field, value := "ConfigMap", "binaryData", base64.StdEncoding.EncodeToString(content)
	switch {
	case isSecret:
		kind, field = plan.SecretKind.Kind, "data"
	case key == plainKey:
		field, value = "data", string(content)
	}
	bundle := &unstructured.Unstructured{Object: tree.Map{"apiVersion": "v1", "kind": kind, field: tree.Map{key: value}}}
	bundle.SetNamespace(stack.Namespace)
	bundle.SetName(bundleNamePrefix(stack.Name, member) + strconv.Itoa(index))
	bundle.SetLabels(bundleLabels(stack.Name))
	return bundle
}
