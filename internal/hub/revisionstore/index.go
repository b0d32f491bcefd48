package revisionstore

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// secretIndex is an index that a Store adds to the cache of Secrets.
type secretIndex struct {
	name    string
	extract client.IndexerFunc
}

var (
	byStack        = secretIndex{"revision.stack", indexByStack}
	byDependency   = secretIndex{"revision.dependsOn", indexByAnnotation(dependsOnAnnotation)}
	bySavedCluster = secretIndex{"savedBinding.cluster", indexByAnnotation(savedClusterAnnotation)}
)

func indexByStack(secret client.Object) []string {
	if stack, found := StackOf(secret); found {
		return []string{stack.String()}
	}
	return nil
}

// indexByAnnotation indexes Secrets by each of the comma-separated values of an annotation.
func indexByAnnotation(annotation string) client.IndexerFunc {
	return func(secret client.Object) []string {
		return strings.FieldsFunc(secret.GetAnnotations()[annotation], func(r rune) bool { return r == ',' })
	}
}

// listCached looks Secrets up in an index. They share memory with the cache, and must not be changed.
func (s *Store) listCached(ctx context.Context, index secretIndex, value string) ([]corev1.Secret, error) {
	var list corev1.SecretList
	err := s.client.List(ctx, &list, client.InNamespace(s.namespace), client.MatchingFields{index.name: value}, client.UnsafeDisableDeepCopy)
	return list.Items, err
}

// listRevisionSecrets returns the Secrets of revisions that have a value in an index. Callers may rely only on their
// metadata, and must skip any other Secret of the store that is among them.
func (s *Store) listRevisionSecrets(ctx context.Context, index secretIndex, value string) ([]corev1.Secret, error) {
	if s.hasCache() {
		return s.listCached(ctx, index, value)
	}
	// The API server cannot select by annotation, and the content of all stacks' revisions may be very large.
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("SecretList"))
	if err := s.client.List(ctx, &list, client.InNamespace(s.namespace), ofType(secretType)); err != nil {
		return nil, err
	}
	var secrets []corev1.Secret
	for i := range list.Items {
		if slices.Contains(index.extract(&list.Items[i]), value) {
			secrets = append(secrets, corev1.Secret{ObjectMeta: list.Items[i].ObjectMeta})
		}
	}
	return secrets, nil
}

// listSavedBindingSecrets returns the Secrets of saved bindings that have a value in an index.
func (s *Store) listSavedBindingSecrets(ctx context.Context, index secretIndex, value string) ([]corev1.Secret, error) {
	if s.hasCache() {
		secrets, err := s.listCached(ctx, index, value)
		return slices.DeleteFunc(secrets, func(secret corev1.Secret) bool { return secret.Type != savedBindingType }), err
	}
	var list corev1.SecretList
	err := s.client.List(ctx, &list, client.InNamespace(s.namespace), ofType(savedBindingType))
	return slices.DeleteFunc(list.Items, func(secret corev1.Secret) bool { return !slices.Contains(index.extract(&secret), value) }), err
}

func ofType(wanted corev1.SecretType) client.MatchingFields {
	return client.MatchingFields{"type": string(wanted)}
}

// OtherSecrets selects the Secrets that are not the store's.
func OtherSecrets() fields.Selector {
	var others []fields.Selector
	for _, own := range []corev1.SecretType{secretType, renderType, valueType, savedBindingType} {
		others = append(others, fields.OneTermNotEqualSelector("type", string(own)))
	}
	return fields.AndSelectors(others...)
}
