package revisionstore

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/text"
)

// A revision is stored as gzipped JSON, split over as many Secrets as it needs. These names are part of that format.
const (
	secretType = corev1.SecretType("fedstack.io/revision")
	dataKey    = "revision.json.gz"

	// Every part has these annotations.
	stackAnnotation = "fedstack.io/stack"
	hashAnnotation  = "fedstack.io/revision"

	// Only the first part has these. A derived revision has derivedNumberAnnotation instead of numberAnnotation.
	partsAnnotation         = "fedstack.io/parts"
	numberAnnotation        = "fedstack.io/number"
	derivedNumberAnnotation = "fedstack.io/derived-number"
	selectedForAnnotation   = "fedstack.io/selected-for"
	stackUIDAnnotation      = "fedstack.io/stack-uid"
	dependsOnAnnotation     = "fedstack.io/depends-on"
	sourcesAnnotation       = "fedstack.io/sources"
	changeCauseAnnotation   = "fedstack.io/change-cause"
)

const (
	// partSize leaves room under the limit of 1 MiB for a Secret.
	partSize = 768 << 10
	// maxStackNameLength leaves room in a Secret's name for the hash and the number of the part.
	maxStackNameLength  = 200
	maxDecompressedSize = 256 << 20
)

var errDamaged = errors.New("is damaged")

// IsLost reports whether an error of Open means that the revision is missing or damaged, and not just unavailable for now.
func IsLost(err error) bool { return apierrors.IsNotFound(err) || errors.Is(err, errDamaged) }

// gzipWriters are reused, because each allocates about a megabyte, far more than most revisions hold.
var gzipWriters = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

func secretName(stack types.NamespacedName, hash string, part int) string {
	name := "fedstack." + text.Fit(stack.Namespace+"."+stack.Name, maxStackNameLength) + "." + hash
	if part > 0 {
		name += "-" + strconv.Itoa(part)
	}
	return name
}

func compress(plain []byte) ([]byte, error) {
	var compressed bytes.Buffer
	writer, _ := gzipWriters.Get().(*gzip.Writer)
	defer gzipWriters.Put(writer)
	writer.Reset(&compressed)
	if _, err := writer.Write(plain); err != nil {
		return nil, err
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	return compressed.Bytes(), nil
}

func decompress(compressed []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(reader, maxDecompressedSize))
}

// chunkSecrets returns Secrets with no name that together hold some content, in order.
func chunkSecrets(content []byte, ofType corev1.SecretType, key string) ([]*corev1.Secret, error) {
	compressed, err := compress(content)
	if err != nil {
		return nil, err
	}
	var secrets []*corev1.Secret
	for chunk := range slices.Chunk(compressed, partSize) {
		secrets = append(secrets, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{}},
			Type:       ofType,
			Immutable:  new(true),
			Data:       map[string][]byte{key: chunk},
		})
	}
	secrets[0].Annotations[partsAnnotation] = strconv.Itoa(len(secrets))
	return secrets, nil
}

// readChunks returns the content of some Secrets, and checks it against its hash.
func readChunks(hash, key string, hashOf func([]byte) string, getChunk func(index int) (*corev1.Secret, error)) ([]byte, error) {
	first, err := getChunk(0)
	if err != nil {
		return nil, err
	}
	count, err := strconv.Atoi(first.Annotations[partsAnnotation])
	if err != nil {
		return nil, fmt.Errorf("the Secret %s %w: it has no count of parts", first.Name, errDamaged)
	}
	compressed := slices.Clone(first.Data[key])
	for index := 1; index < count; index++ {
		secret, err := getChunk(index)
		if err != nil {
			return nil, err
		}
		compressed = append(compressed, secret.Data[key]...)
	}
	content, err := decompress(compressed)
	if err != nil {
		return nil, fmt.Errorf("the Secret %s %w: %w", first.Name, errDamaged, err)
	}
	if hashOf(content) != hash {
		return nil, fmt.Errorf("the Secret %s %w: its content has another hash", first.Name, errDamaged)
	}
	return content, nil
}

// encodeSecrets returns the parts of a revision, in order.
func encodeSecrets(content *plan.Revision, record Record, namespace string) ([]*corev1.Secret, error) {
	encoded, err := content.Encode()
	if err != nil {
		return nil, err
	}
	secrets, err := chunkSecrets(encoded, secretType, dataKey)
	if err != nil {
		return nil, err
	}
	for part, secret := range secrets {
		secret.Namespace, secret.Name = namespace, secretName(content.Stack(), content.Hash, part)
		secret.Annotations[stackAnnotation], secret.Annotations[hashAnnotation] = content.Stack().String(), content.Hash
	}
	maps.Copy(secrets[0].Annotations, record.annotations())
	return secrets, nil
}

// decodeSecrets reads a revision from its parts.
func decodeSecrets(hash string, getPart func(part int) (*corev1.Secret, error)) (*plan.Revision, error) {
	encoded, err := readChunks(hash, dataKey, plan.HashOfEncoded, getPart)
	if err != nil {
		return nil, err
	}
	return plan.DecodeRevision(encoded)
}
