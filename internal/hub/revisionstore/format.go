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

// encodeSecrets returns the parts of a revision, in order.
func encodeSecrets(content *plan.Revision, record Record, namespace string) ([]*corev1.Secret, error) {
	encoded, err := content.Encode()
	if err != nil {
		return nil, err
	}
	compressed, err := compress(encoded)
	if err != nil {
		return nil, err
	}
	var secrets []*corev1.Secret
	for part := range slices.Chunk(compressed, partSize) {
		secrets = append(secrets, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{
				Namespace:   namespace,
				Name:        secretName(content.Stack(), content.Hash, len(secrets)),
				Annotations: map[string]string{stackAnnotation: content.Stack().String(), hashAnnotation: content.Hash},
			},
			Type:      secretType,
			Immutable: new(true),
			Data:      map[string][]byte{dataKey: part},
		})
	}
	maps.Copy(secrets[0].Annotations, record.annotations())
	secrets[0].Annotations[partsAnnotation] = strconv.Itoa(len(secrets))
	return secrets, nil
}

// decodeSecrets reads a revision from its parts, and checks it against its hash.
func decodeSecrets(hash string, getPart func(part int) (*corev1.Secret, error)) (*plan.Revision, error) {
	first, err := getPart(0)
	if err != nil {
		return nil, err
	}
	parts, err := strconv.Atoi(first.Annotations[partsAnnotation])
	if err != nil {
		return nil, fmt.Errorf("the Secret %s %w: it has no count of parts", first.Name, errDamaged)
	}
	compressed := slices.Clone(first.Data[dataKey])
	for part := 1; part < parts; part++ {
		secret, err := getPart(part)
		if err != nil {
			return nil, err
		}
		compressed = append(compressed, secret.Data[dataKey]...)
	}
	encoded, err := decompress(compressed)
	if err != nil {
		return nil, fmt.Errorf("revision %s %w: %w", hash, errDamaged, err)
	}
	if plan.HashOfEncoded(encoded) != hash {
		return nil, fmt.Errorf("revision %s %w: its content has another hash", hash, errDamaged)
	}
	return plan.DecodeRevision(encoded)
}
