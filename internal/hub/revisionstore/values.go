package revisionstore

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/internal/core/inputs"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/text"
)

// A sensitive or large value is stored like a revision, under these names. It has the annotations of a render, since it
// is deleted by the same rules.
const (
	valueType    = corev1.SecretType("fedstack.io/value")
	valueDataKey = "value.json.gz"
)

func valueSecretName(stack types.NamespacedName, hash string, chunk int) string {
	return secretName(stack, "value-"+hash, chunk)
}

// ValueOf returns the stack and the hash of the value that a Secret holds, if it holds one.
func ValueOf(secret *corev1.Secret) (stack types.NamespacedName, hash string, found bool) {
	stack, found = RenderStackOf(secret)
	return stack, secret.Annotations[renderHashAnnotation], found && secret.Type == valueType
}

// OpenValue reads a value. If it is missing or damaged, the error is inputs.ErrLost.
func (s *Store) OpenValue(ctx context.Context, stack types.NamespacedName, hash string) (*plan.Value, error) {
	value, err := plan.DecodeValue(stack, hash, func() ([]byte, error) {
		return readChunks(hash, valueDataKey, text.Hash, func(chunk int) (*corev1.Secret, error) {
			return s.getSecret(ctx, valueSecretName(stack, hash, chunk))
		})
	})
	if IsLost(err) {
		return nil, fmt.Errorf("%w: %w", inputs.ErrLost, err)
	}
	return value, err
}

// SaveValue stores a value, unless the hub has it.
func (s *Store) SaveValue(ctx context.Context, stack types.NamespacedName, value *plan.Value) error {
	err := s.saveOnce(ctx, valueSecretName(stack, value.Hash(), 0), func() error {
		secrets, err := chunkSecrets(value.Encode(), valueType, valueDataKey)
		if err != nil {
			return err
		}
		for i, secret := range secrets {
			secret.Namespace, secret.Name = s.namespace, valueSecretName(stack, value.Hash(), i)
			secret.Annotations[renderStackAnnotation], secret.Annotations[renderHashAnnotation] = stack.String(), value.Hash()
		}
		return s.createChunks(ctx, secrets)
	})
	if err != nil {
		return fmt.Errorf("storing a value: %w", err)
	}
	return nil
}
