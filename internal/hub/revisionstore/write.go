package revisionstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/redact"
)

// SaveLatest stores content as the newest revision of its stack, as History.WithLatest describes, and returns the new
// history. If content is the newest revision already, it writes nothing, and ignores changeCause.
func (s *Store) SaveLatest(ctx context.Context, content *plan.Revision, stackUID types.UID, changeCause string) (History, error) {
	stack := content.Stack()
	stored, err := s.History(ctx, stack)
	if err != nil {
		return History{}, err
	}
	next := stored.WithLatest(content, stackUID)
	if len(stored.Revisions) == 0 || stored.Revisions[0].Hash != content.Hash {
		next.Revisions[0].ChangeCause = shortenChangeCause(changeCause)
	}
	latest, isContent := next.Revisions[0], hasHash(content.Hash)
	switch {
	case slices.Contains(stored.Revisions, latest):
	case slices.ContainsFunc(stored.Revisions, isContent), slices.ContainsFunc(stored.Derived, isContent):
		err = s.update(ctx, stack, latest)
	default:
		if len(next.Revisions) > 1 {
			err = s.backfillDependsOn(ctx, stack, &next.Revisions[1])
		}
		err = cmp.Or(err, s.save(ctx, content, latest))
	}
	if err != nil {
		return History{}, err
	}
	return next, nil
}

// backfillDependsOn completes the record of the revision that is being superseded, if an earlier release stored it
// without its dependencies. From here on, the spec no longer shows them.
func (s *Store) backfillDependsOn(ctx context.Context, stack types.NamespacedName, superseded *Record) error {
	if superseded.DependsOn != "" {
		return nil
	}
	// A revision that cannot be read must not block the one that replaces it.
	if content, err := s.Open(ctx, stack, superseded.Hash); err == nil {
		superseded.DependsOn = dependsOn(content)
	}
	if superseded.DependsOn == "" {
		return nil
	}
	return s.update(ctx, stack, *superseded)
}

// SaveDerived stores a revision that was made for an inventory, and returns its record.
func (s *Store) SaveDerived(ctx context.Context, derived plan.AssignedRevision, stackUID types.UID) (Record, error) {
	record := Record{Hash: derived.Revision, Number: derived.Number, StackUID: stackUID, Derived: true, DependsOn: dependsOn(derived.Content)}
	return record, s.save(ctx, derived.Content, record)
}

// AdoptRestored gives the restored revisions of a history the UID of the live stack, on the hub and in the history
// itself. It must come after all bindings have taken those revisions into account.
func (s *Store) AdoptRestored(ctx context.Context, stack types.NamespacedName, stackUID types.UID, history History) error {
	for _, records := range [][]Record{history.Revisions, history.Derived} {
		for i := range records {
			if !records[i].IsRestored(stackUID) {
				continue
			}
			records[i].StackUID = stackUID
			if err := s.update(ctx, stack, records[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// GarbageCollect deletes the revisions of a stack for which keep returns false. For saved bindings, it calls keep
// with the empty hash.
func (s *Store) GarbageCollect(ctx context.Context, stack types.NamespacedName, keep func(hash string) bool) error {
	secrets, err := s.listCached(ctx, byStack, stack.String())
	if err != nil {
		return err
	}
	return s.deleteSecrets(ctx, slices.DeleteFunc(secrets, func(secret corev1.Secret) bool { return keep(secret.Annotations[hashAnnotation]) }))
}

// save stores a new revision.
func (s *Store) save(ctx context.Context, content *plan.Revision, record Record) error {
	secrets, err := encodeSecrets(content, record, s.namespace)
	if err != nil {
		return err
	}
	if err := s.createChunks(ctx, secrets); err != nil {
		return fmt.Errorf("storing revision %d: %w", record.Number, redactError(err))
	}
	s.opened.Add(content.Hash, content)
	return nil
}

// createChunks writes the first Secret last, because that one makes the content visible.
func (s *Store) createChunks(ctx context.Context, secrets []*corev1.Secret) error {
	for _, secret := range slices.Backward(secrets) {
		if err := s.client.Create(ctx, secret); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	return nil
}

// update changes the record of a stored revision.
func (s *Store) update(ctx context.Context, stack types.NamespacedName, record Record) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: secretName(stack, record.Hash, 0)}}
	// With this key in its base, the patch removes the cause that the same content had under an earlier number.
	secret.Annotations = map[string]string{changeCauseAnnotation: ""}
	patch := client.MergeFrom(secret.DeepCopy())
	secret.Annotations = record.annotations()
	return redactError(s.client.Patch(ctx, secret, patch))
}

// redactError cleans the error of a write, in which an admission webhook may quote the Secret.
func redactError(err error) error {
	statusErr, isStatusErr := errors.AsType[*apierrors.StatusError](err)
	if !isStatusErr {
		return err
	}
	status := statusErr.ErrStatus
	status.Message = redact.Message(status.Message)
	return &apierrors.StatusError{ErrStatus: status}
}
