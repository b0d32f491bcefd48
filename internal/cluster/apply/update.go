package apply

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"fedstack.io/fedstack/internal/core/apicatalog"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/util/tree"
)

// written is an object as a write has left it, or nil if it is gone.
type written struct {
	live *unstructured.Unstructured
	// removed has the fields of other clients that the write has removed.
	removed []ownership.Drift
}

// create applies a new object. An aggregated API may patch only what exists, or have no server-side apply at all.
func (r request) create(ctx context.Context) (*unstructured.Unstructured, error) {
	created, err := r.apply(ctx, r.desired().Object())
	// The 404 may be a bare one, but it is not about the namespace.
	lacksObject := IsObjectNotFound(err, r.Node.ID) || apierrors.IsNotFound(err) && apierrors.IsUnexpectedServerError(err)
	if apicatalog.IsBuiltInGroup(r.Node.ID.Group) || !lacksObject && !lacksApply(err) {
		return created, err
	}
	desired := r.desired()
	desired.Unapplied = true
	object := desired.Object()
	object.SetResourceVersion("")
	return r.writer.Create(ctx, object, metav1.CreateOptions{FieldManager: r.owner.FieldManager(), FieldValidation: metav1.FieldValidationStrict})
}

func lacksApply(err error) bool {
	return apierrors.IsUnsupportedMediaType(err) || apierrors.IsMethodNotSupported(err)
}

// update changes an object of which the owner has all fields. That is nearly always one apply, and otherwise takes the
// steps of ownership.Edit.
func (r request) update(ctx context.Context) (written, error) {
	if r.keepsLegacyRules() {
		live, err := r.apply(ctx, r.desired().Object())
		return written{live: live}, err
	}
	edit, err := r.newEdit(ctx)
	if err != nil {
		return written{}, err
	}
	// A dry run refuses what the apply after the patch would, while nothing has been written yet.
	trial := r
	trial.dryRun = r.dryRun || edit.NeedsPatch()
	live, err := trial.apply(ctx, r.desired().Object())
	switch {
	case err == nil && !edit.NeedsPatch() && !r.liveIsPredicted:
		return written{live: live}, nil
	case lacksApply(err):
		return r.updateWithoutApply(ctx, err)
	case isFieldInvalid(err) && (edit.NeedsPatch() || r.mayCollide(ctx, err)):
		err = r.resolveCollisions(ctx, edit)
	case edit.NeedsPatch() && err != nil && strings.Contains(err.Error(), duplicateNodePortText):
		// The dry run still had the port that the patch removes.
		err = nil
	case r.liveIsPredicted && err != nil && strings.Contains(err.Error(), obsoleteVersionText):
		// The real object still has the managedFields that cause this.
		err = nil
	}
	if err != nil {
		return written{}, err
	}

	patched, err := r.patch(ctx, edit)
	if isFieldInvalid(err) && r.resolveCollisions(ctx, edit) == nil {
		patched, err = r.patch(ctx, edit)
	}
	if err != nil || r.dryRun {
		return written{live: patched}, err
	}
	live, err = r.takeOwnership(ctx, patched, func(r request) (*unstructured.Unstructured, error) { return r.apply(ctx, r.desired().Object()) })
	return written{live: live, removed: edit.Reverted(patched)}, err
}

// takeOwnership follows an edit's patch with an apply. The patch has often just woken a controller, which then writes
// the status in between.
func (r request) takeOwnership(ctx context.Context, patched *unstructured.Unstructured, apply func(request) (*unstructured.Unstructured, error)) (*unstructured.Unstructured, error) {
	r.Live = patched
	for attempt := 0; ; attempt++ {
		live, err := apply(r)
		if err == nil {
			return r.disownPatched(ctx, live), nil
		}
		if !apierrors.IsConflict(err) || attempt == staleRetries {
			return nil, err
		}
		current, getErr := r.get(ctx)
		if getErr != nil || uidOf(current) != patched.GetUID() || ownership.StatusOf(current, r.owner).State != ownership.Owned {
			return nil, err
		}
		r.Live = current
	}
}

// keepsLegacyRules is true for an update that was pending when the controller was upgraded, or might have been.
func (r request) keepsLegacyRules() bool {
	previous := r.desired().Previous()
	return r.Verb != decide.Repair && r.Node.Policy.LegacyRules && (previous == nil || previous.Policy.LegacyRules)
}

// withManagedFields returns the live object. If its managedFields were reset, it has the server work them out again, as
// any apply does.
func (r request) withManagedFields(ctx context.Context) (*unstructured.Unstructured, error) {
	if len(tree.Objects(r.Live.Object, "metadata", "managedFields")) > 0 {
		return r.Live, nil
	}
	empty := &unstructured.Unstructured{}
	empty.SetGroupVersionKind(r.Live.GroupVersionKind())
	empty.SetName(r.Node.ID.Name)
	empty.SetResourceVersion(r.Live.GetResourceVersion())
	restored, err := r.asDryRun().apply(ctx, empty)
	if err != nil && (lacksApply(err) || isRejected(err)) {
		return r.Live, nil
	}
	return restored, err
}

func (r request) newEdit(ctx context.Context) (edit *ownership.Edit, err error) {
	// An edit learns from managedFields how lists are merged.
	if r.Live, err = r.withManagedFields(ctx); err != nil {
		return nil, err
	}
	edit = ownership.NewEdit(r.desired())
	if edit.DropsHeadless() {
		path := field.NewPath("spec", "clusterIP")
		return nil, apierrors.NewInvalid(r.Node.ID.GroupKind, r.Node.ID.Name, field.ErrorList{field.Forbidden(path, "None is immutable, so the Service would stay headless")})
	}
	return edit, nil
}

// mayCollide reports whether an apply may have been refused for what the live object has, and not for the content alone.
func (r request) mayCollide(ctx context.Context, refusal error) bool {
	// The template of an adopted object may rely on fields that it had before.
	adopted := !ownership.StatusOf(r.Live, r.owner).Claim.Created
	return len(ownership.CollidingFields(refusal)) > 0 && (adopted || r.Verb == decide.Repair || !isFieldInvalid(r.dryRunCreate(ctx)))
}

func (r request) resolveCollisions(ctx context.Context, edit *ownership.Edit) error {
	return edit.ResolveCollisions(func() error {
		_, err := r.asDryRun().patch(ctx, edit)
		return err
	})
}

// updateWithoutApply falls back from an API's refusal of server-side apply to a merge patch, or else to an update.
func (r request) updateWithoutApply(ctx context.Context, refusal error) (written, error) {
	desired := r.desired()
	desired.Unapplied = true
	edit := ownership.NewEdit(desired)
	var live *unstructured.Unstructured
	err := refusal
	if !apierrors.IsMethodNotSupported(refusal) {
		live, err = r.patch(ctx, edit)
	}
	if lacksApply(err) {
		live, err = r.writer.Update(ctx, edit.Object(), metav1.UpdateOptions{FieldManager: r.owner.FieldManager(), DryRun: r.dryRunOption()})
	}
	return written{live: live}, err
}

func (r request) patch(ctx context.Context, edit *ownership.Edit) (*unstructured.Unstructured, error) {
	body, err := edit.Patch(!r.dryRun)
	if err != nil {
		return nil, err
	}
	return r.writer.Patch(ctx, r.Node.ID.Name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: r.owner.FieldManager(), DryRun: r.dryRunOption()})
}

// disownPatched only tidies up. If it loses a race with a controller, a later edit takes the long way again.
func (r request) disownPatched(ctx context.Context, applied *unstructured.Unstructured) *unstructured.Unstructured {
	if patch := ownership.DisownPatched(applied, r.owner); patch != nil {
		if disowned, err := r.patchMetadata(ctx, patch); err == nil {
			return disowned
		}
	}
	return applied
}

// upgradeManagedFields returns the live object without entries of API versions that are gone, which fail every apply.
func (r request) upgradeManagedFields(ctx context.Context, catalog *apicatalog.Catalog) (*unstructured.Unstructured, error) {
	if r.Live == nil || r.Verb == decide.Read || r.Verb == decide.Delete || r.Verb == decide.Keep {
		return r.Live, nil
	}
	patch := ownership.UpgradeManagedFields(r.Live, catalog)
	if patch == nil {
		return r.Live, nil
	}
	return r.patchMetadata(ctx, patch)
}
