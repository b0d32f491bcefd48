package revisionstore

import (
	"context"
	"crypto/rand"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	hashKeySecret = "fedstack-hash-key"
	hashKeyField  = "key"
)

// HashKey returns the hub's key for the hashes of renders and sensitive values, and makes one if there is none. Each has
// a copy, so the loss of the key changes nothing that is stored. A store that is only for reading does not store a new key.
func (s *Store) HashKey(ctx context.Context) ([]byte, error) {
	secret, err := s.getSecret(ctx, hashKeySecret)
	if apierrors.IsNotFound(err) {
		secret, err = &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: hashKeySecret},
			Immutable:  new(true),
			Data:       map[string][]byte{hashKeyField: []byte(rand.Text())},
		}, nil
		if s.hasCache() {
			err = s.client.Create(ctx, secret)
		}
	}
	if apierrors.IsAlreadyExists(err) {
		err = s.apiReader.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the Secret %s: %w", hashKeySecret, redactError(err))
	}
	if len(secret.Data[hashKeyField]) == 0 {
		return nil, fmt.Errorf("the Secret %s of the system namespace has no key: delete it", hashKeySecret)
	}
	return secret.Data[hashKeyField], nil
}
