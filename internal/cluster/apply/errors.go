package apply

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/redact"
)

// The API server gives all of these the status of an internal error, with no cause. Only the text tells them apart.
const (
	unknownFieldText      = "failed to create typed patch object"
	obsoleteVersionText   = "convert CR to an invalid group/version"
	duplicateNodePortText = "duplicate nodePort"
	webhookFailedText     = "failed calling webhook"
	conversionFailedText  = "conversion webhook for"
)

func isConversionFailure(err error) bool {
	return err != nil && strings.Contains(err.Error(), conversionFailedText)
}

func failureOf(action decide.Action, err error) *decide.Failure {
	if _, isConflict := errors.AsType[*ownership.FieldConflictError](err); isConflict {
		return &decide.Failure{Message: action.Node.Redact(err.Error(), action.Live), FieldConflict: true}
	}
	failed := "failed to " + string(action.Verb)
	// The advice comes first, because a long message is cut at its end.
	if advice := cmp.Or(RBACAdvice(err), inputTypeAdvice(action.Node, err)); advice != "" {
		failed += " (" + advice + ")"
	}
	return &decide.Failure{
		Verb:      action.Verb,
		Message:   fmt.Sprintf("%s: %s", failed, redactedMessage(action, err)),
		Permanent: isRejected(err),
	}
}

// inputTypeAdvice is for a field of the wrong type in an object that has inputs.
func inputTypeAdvice(node *plan.Node, err error) string {
	if message := err.Error(); len(node.InputNames()) == 0 || !strings.Contains(message, unknownFieldText) || !strings.Contains(message, ": expected ") {
		return ""
	}
	return fmt.Sprintf("input %s may have the wrong type: convert it in its value, as with string(self)", strings.Join(node.InputNames(), " or "))
}

// isRejected reports whether the server understood a request and refused it. Such a request is still retried,
// because a quota, a policy or a role may change.
func isRejected(err error) bool {
	return errors.Is(err, ownership.ErrOriginalsTooLarge) ||
		apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) ||
		apierrors.IsMethodNotSupported(err) || apierrors.IsRequestEntityTooLargeError(err) ||
		strings.Contains(err.Error(), unknownFieldText)
}

// mayStillTakeEffect is false only if a failed write is known not to have reached storage.
func mayStillTakeEffect(err error) bool {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		// A server error may come from storage or from a proxy, unless it is one of those that precede the write.
		return status.Status().Code >= http.StatusInternalServerError && !isRejected(err) && !strings.Contains(err.Error(), webhookFailedText)
	}
	socketErr, isSocketErr := errors.AsType[*net.OpError](err)
	return !isSocketErr || socketErr.Op != "dial"
}

// isFieldInvalid reports whether validation refused a request. An admission policy's refusal has the same status,
// but names no field.
func isFieldInvalid(err error) bool {
	var status *apierrors.StatusError
	if !errors.As(err, &status) || !apierrors.IsInvalid(err) || status.Status().Details == nil {
		return false
	}
	return slices.ContainsFunc(status.Status().Details.Causes, func(cause metav1.StatusCause) bool { return cause.Field != "" })
}

// IsObjectNotFound tells a missing object from a missing namespace or API version.
func IsObjectNotFound(err error, id plan.ID) bool {
	var status *apierrors.StatusError
	if !errors.As(err, &status) || !apierrors.IsNotFound(err) || apierrors.IsUnexpectedServerError(err) {
		return false
	}
	details := status.Status().Details
	return details != nil && details.Name == id.Name && (details.Kind != "namespaces" || id.GroupKind == plan.NamespaceKind)
}

// redactedMessage removes sensitive values from an error, because a server or a webhook may quote what it was sent.
func redactedMessage(action decide.Action, err error) string {
	if action.Node.ID.GroupKind != plan.SecretKind {
		return action.Node.Redact(StableMessage(err), action.Live)
	}
	return redact.Message(StableMessage(err), action.Node.Object, action.Live)
}

// StableMessage leaves out the request's URL, whose parameters would change the status with each attempt.
func StableMessage(err error) string {
	if requestErr, found := errors.AsType[*url.Error](err); found {
		err = requestErr.Err
	}
	return strings.TrimSpace(err.Error())
}
