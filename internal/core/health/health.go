// Package health decides whether a live object is ready. Kubernetes' own kinds are judged by kstatus, with corrections.
// Custom resources are judged by the conventions that operators follow, and by rules.yaml for kinds that depart from
// them. A member's readyWhen and failedWhen expressions, in CEL, replace or extend that. It does no I/O and reads no clock.
package health

import (
	"errors"
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/internal/core/apicatalog"
	"fedstack.io/fedstack/internal/core/expr"
)

// State is the health of one object. The zero value is NotReady.
type State int

const (
	// NotReady may still become Ready.
	NotReady State = iota
	// Ready lets dependents proceed.
	Ready
	// Failed is not expected to become Ready without a change.
	Failed
)

// Result is the outcome of a health check.
type Result struct {
	State State
	// Message says why the object is not Ready. It continues a sentence that starts with the object, as in "is not
	// bound".
	Message string
	// Paused is true for an object that is NotReady on purpose, with no time limit.
	Paused bool
	// Deferred is true for an object that is NotReady only because an expression is yet to be evaluated.
	Deferred bool

	// Concern says why an object is not ready by today's rules, if it is Ready only because of Rule.Legacy.
	Concern string
	// ReadySinceUpgrade is true, with Rule.Legacy, for an object that is Ready by today's rules alone.
	ReadySinceUpgrade bool
}

const (
	labelReady       = "Ready"
	labelProgressing = "Progressing"
	labelPaused      = "Paused"
	labelFailed      = "Failed"
)

// Label returns the word that users see for a result: Ready, Progressing, Paused or Failed.
func (r Result) Label() string {
	switch {
	case r.State == Ready:
		return labelReady
	case r.State == Failed:
		return labelFailed
	case r.Paused:
		return labelPaused
	}
	return labelProgressing
}

// orWorse returns the other result if that is Failed and this one is not, or if this one is Ready.
func (r Result) orWorse(other Result) Result {
	if r.State == Ready || r.State == NotReady && other.State == Failed {
		return other
	}
	return r
}

// Rule is a member's health expressions. The zero value uses only the built-in checks.
type Rule struct {
	ReadyWhen, FailedWhen *Expression
	// Legacy is true for a revision that was stored under the legacy rules. No verdict is then worse than theirs.
	Legacy bool
}

// Check returns the health of an object.
func Check(object *unstructured.Unstructured, rule Rule, hints Hints) Result {
	return CheckWith((*Expression).IsTrue, object, rule, hints)
}

// CheckWith is Check for a caller that limits the cost of expressions. evaluate may return expr.ErrDeferred.
func CheckWith(
	evaluate func(*Expression, *unstructured.Unstructured) (bool, error), object *unstructured.Unstructured, rule Rule, hints Hints,
) Result {
	if object.GetDeletionTimestamp() != nil {
		return notReady("is being deleted")
	}
	// An expression would read a status that describes an earlier spec. One that describes none is only a default.
	observed, _ := observedGeneration(object)
	stale := IsStatusStale(object)
	outdated := stale && observed > 0
	if outdated && rule.ReadyWhen != nil {
		return unobserved(object)
	}
	// The legacy rules evaluate nothing while the status is stale.
	if rule.FailedWhen != nil && !outdated && (!stale || !rule.Legacy) {
		switch isTrue, err := evaluate(rule.FailedWhen, object); {
		case errors.Is(err, expr.ErrDeferred):
			return Result{Message: "has a failedWhen that " + err.Error(), Deferred: true}
		case err != nil:
			return failed("has a failedWhen that cannot be evaluated: %v", err)
		case isTrue:
			return failed("meets failedWhen: %s", rule.FailedWhen)
		}
	}
	if rule.ReadyWhen == nil {
		result := checkBuiltIn(object, hints)
		if rule.Legacy {
			return noWorseThan(checkLegacy(object, hints), result)
		}
		return result
	}
	switch isTrue, err := evaluate(rule.ReadyWhen, object); {
	case errors.Is(err, expr.ErrDeferred):
		return Result{Message: "has a readyWhen that " + err.Error(), Deferred: true}
	case err != nil:
		return failed("has a readyWhen that cannot be evaluated: %v", err)
	case !isTrue:
		return notReady("does not meet readyWhen: %s", rule.ReadyWhen)
	}
	return Result{State: Ready, ReadySinceUpgrade: stale && rule.Legacy}
}

// checkBuiltIn judges an object that has no readyWhen.
func checkBuiltIn(object *unstructured.Unstructured, hints Hints) Result {
	if kind := object.GroupVersionKind().GroupKind(); apicatalog.IsBuiltInGroup(kind.Group) || kind == argoRolloutKind {
		return checkKubernetesKind(object, hints)
	}
	return checkCustomResource(object, hints)
}

// Exists is the weakest check. An object is Ready unless it is being deleted, or is a CRD that is not established.
func Exists(object *unstructured.Unstructured) Result {
	if object.GetDeletionTimestamp() != nil {
		return notReady("is being deleted")
	}
	if object.GroupVersionKind().GroupKind() == crdKind {
		return checkCRD(object)
	}
	return Result{State: Ready}
}

// IsStatusStale reports whether an object's status is known to describe an earlier spec.
func IsStatusStale(object *unstructured.Unstructured) bool {
	observed, found := observedGeneration(object)
	return found && observed < object.GetGeneration()
}

// observedGeneration also reads a number in a string, as Argo Rollouts writes it.
func observedGeneration(object *unstructured.Unstructured) (int64, bool) {
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, "status", "observedGeneration")
	switch typed := value.(type) {
	case int64:
		return typed, true
	case string:
		number, err := strconv.ParseInt(typed, 10, 64)
		return number, err == nil
	}
	return 0, false
}

func notReady(format string, args ...any) Result {
	return Result{State: NotReady, Message: fmt.Sprintf(format, args...)}
}

func failed(format string, args ...any) Result {
	return Result{State: Failed, Message: fmt.Sprintf(format, args...)}
}

func paused(format string, args ...any) Result {
	return Result{State: NotReady, Message: fmt.Sprintf(format, args...), Paused: true}
}

func unobserved(object *unstructured.Unstructured) Result {
	return notReady("has not yet observed generation %d", object.GetGeneration())
}
