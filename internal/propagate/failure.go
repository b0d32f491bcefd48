package propagate

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/internal/ownership"
	"fedstack.io/fedstack/internal/plan"
	"fedstack.io/fedstack/internal/tree"
)

// A value this short would match all over a message, and hiding it there would give it away.
const shortestSecret = 4

func setbackOf(action Action, err error) *Setback {
	if _, clash := errors.AsType[*ownership.ClashError](err); clash {
		return &Setback{Cause: err.Error(), Clash: true}
	}
	return &Setback{Verb: action.Verb, Cause: fmt.Sprintf("failed to %s: %s", action.Verb, explain(action, err)), Permanent: refused(err)}
}

// refused reports whether the server understood a request and said no. Such a request is still
// tried again: the quota, the policy or the missing right may change.
func refused(err error) bool {
	return errors.Is(err, ownership.ErrTooLarge) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) ||
		apierrors.IsMethodNotSupported(err) || apierrors.IsRequestEntityTooLargeError(err) ||
		// Server-side apply gives an unknown or mistyped field the status of an internal error.
		strings.Contains(err.Error(), "failed to create typed patch object")
}

// faultsFields reports whether validation refused a request. An admission policy's refusal has the
// same status, but names no field.
func faultsFields(err error) bool {
	var status *apierrors.StatusError
	if !errors.As(err, &status) || !apierrors.IsInvalid(err) || status.Status().Details == nil {
		return false
	}
	return slices.ContainsFunc(status.Status().Details.Causes, func(cause metav1.StatusCause) bool { return cause.Field != "" })
}

// explain words an error about an object. A webhook may quote what it was sent, so a Secret's
// values are taken out.
func explain(action Action, err error) string {
	message := describe(err)
	if action.Node.ID.GroupKind != plan.SecretKind {
		return message
	}
	var values []string
	for _, secret := range []*unstructured.Unstructured{action.Node.Object, cmp.Or(action.Live, action.Node.Object)} {
		data := tree.Object(secret.Object, "data")
		for key := range data {
			encoded := tree.String(data, key)
			plain, _ := base64.StdEncoding.DecodeString(encoded) // The compiler or the server has checked it.
			values = append(values, encoded, strings.TrimSpace(string(plain)))
		}
	}
	// One value may hold another.
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	for _, value := range values {
		if len(value) >= shortestSecret {
			message = strings.ReplaceAll(message, value, "[redacted]")
		}
	}
	return message
}
