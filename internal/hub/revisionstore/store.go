package revisionstore

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/singleflight"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/weakcache"
)

// Store reads and writes revisions. It is safe for concurrent use.
type Store struct {
	client client.Client
	// apiReader is asked for a Secret that the client's cache lacks, since another process may have only just
	// written it. It is nil if the client has no cache.
	apiReader client.Reader
	namespace string
	// opened lets all clusters share one decoded copy of a revision.
	opened weakcache.Cache[plan.Revision]
	saving singleflight.Group
}

// NewStore returns a store for a controller. The client must read Secrets from the indexer's cache, and apiReader
// from the API server.
func NewStore(ctx context.Context, c client.Client, apiReader client.Reader, indexer client.FieldIndexer, namespace string) (*Store, error) {
	for _, index := range []secretIndex{byStack, byDependency, bySavedCluster, byRenderStack, byRenderCluster} {
		if err := indexer.IndexField(ctx, &corev1.Secret{}, index.name, index.extract); err != nil {
			return nil, fmt.Errorf("adding the index %s of Secrets: %w", index.name, err)
		}
	}
	return &Store{client: c, apiReader: apiReader, namespace: namespace}, nil
}

// NewReader returns a store for a client that has no cache, such as that of a command. It is only for reading.
func NewReader(c client.Client, namespace string) *Store {
	return &Store{client: c, namespace: namespace}
}

func (s *Store) hasCache() bool { return s.apiReader != nil }

// StackOf returns the stack that a Secret belongs to, if the Secret is one of the store's.
func StackOf(secret client.Object) (types.NamespacedName, bool) {
	namespace, name, found := strings.Cut(secret.GetAnnotations()[stackAnnotation], "/")
	return types.NamespacedName{Namespace: namespace, Name: name}, found
}

// History returns the records of a stack's revisions.
func (s *Store) History(ctx context.Context, stack types.NamespacedName) (History, error) {
	secrets, err := s.listRevisionSecrets(ctx, byStack, stack.String())
	if err != nil {
		return History{}, err
	}
	var history History
	for i := range secrets {
		switch record, found := parseRecord(secrets[i].Annotations); {
		case !found:
		case record.Derived:
			history.Derived = append(history.Derived, record)
		default:
			history.Revisions = append(history.Revisions, record)
		}
	}
	newestFirst := func(a, b Record) int { return cmp.Or(cmp.Compare(b.Number, a.Number), cmp.Compare(a.Hash, b.Hash)) }
	slices.SortFunc(history.Revisions, newestFirst)
	slices.SortFunc(history.Derived, newestFirst)
	return history, nil
}

// Open reads a revision. If it is missing or damaged, IsLost is true of the error.
func (s *Store) Open(ctx context.Context, stack types.NamespacedName, hash string) (*plan.Revision, error) {
	content := s.opened.Get(hash)
	if content == nil {
		var err error
		content, err = decodeSecrets(hash, func(part int) (*corev1.Secret, error) { return s.getSecret(ctx, secretName(stack, hash, part)) })
		if err != nil {
			return nil, err
		}
		s.opened.Add(hash, content)
	}
	// The cache is shared, so a hash alone must not give one stack the content of another.
	if content.Stack() != stack {
		return nil, fmt.Errorf("revision %s belongs to another stack", hash)
	}
	return content, nil
}

// Opener returns Open bound to one stack.
func (s *Store) Opener(ctx context.Context, stack types.NamespacedName) func(hash string) (*plan.Revision, error) {
	return func(hash string) (*plan.Revision, error) { return s.Open(ctx, stack, hash) }
}

// Dependents returns the stacks with a stored revision that depends on a stack across clusters. A stack is listed
// once for each such revision.
func (s *Store) Dependents(ctx context.Context, on types.NamespacedName) ([]types.NamespacedName, error) {
	secrets, err := s.listRevisionSecrets(ctx, byDependency, on.String())
	if err != nil {
		return nil, err
	}
	var stacks []types.NamespacedName
	for i := range secrets {
		if stack, found := StackOf(&secrets[i]); found {
			stacks = append(stacks, stack)
		}
	}
	return stacks, nil
}

func (s *Store) getSecret(ctx context.Context, name string) (*corev1.Secret, error) {
	key, secret := types.NamespacedName{Namespace: s.namespace, Name: name}, &corev1.Secret{}
	err := s.client.Get(ctx, key, secret)
	if apierrors.IsNotFound(err) && s.hasCache() {
		err = s.apiReader.Get(ctx, key, secret)
	}
	return secret, err
}
