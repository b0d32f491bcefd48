package dashboard

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/rollout"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/view/stackstatus"
)

const maxActionBytes = 4 << 10

// verb names an action after the command that does the same.
type verb string

const (
	verbApprove       verb = "rollout approve"
	verbPause         verb = "rollout pause"
	verbResumeRollout verb = "rollout resume"
	verbUndo          verb = "rollout undo"
	verbSuspend       verb = "suspend"
	verbResume        verb = "resume"
	verbRetry         verb = "retry"
)

// action is a change that the page offers, and sends back once it is confirmed.
type action struct {
	Verb verb `json:"verb"`
	// Cluster limits suspend, resume and retry.
	Cluster string `json:"cluster,omitempty"`
	// Stage is the one to approve.
	Stage string `json:"stage,omitempty"`
	// ToRevision is the one to undo to.
	ToRevision int64 `json:"toRevision,omitempty"`
}

// shown identifies the stack as the user saw it. An action is refused if that is no longer what the hub has.
type shown struct {
	UID        types.UID `json:"uid"`
	Generation int64     `json:"generation"`
	Revision   int64     `json:"revision"`
}

func shownOf(stack *v1alpha1.FederatedStack) shown {
	return shown{UID: stack.UID, Generation: stack.Generation, Revision: stack.Status.Revision}
}

// actionsFor returns what can be done to a stack now, as a whole and in one cluster. cluster may be empty.
func actionsFor(stack stackstatus.Stack, cluster string) []action {
	actions := []action{}
	offer := func(wanted bool, candidate action) {
		if wanted && candidate.isPossible(stack) {
			actions = append(actions, candidate)
		}
	}
	state, suspended := bindings.RolloutOf(stack.FederatedStack), bindings.RequestsOf(stack.FederatedStack).Suspended
	stopped := state.Paused || state.Failure != "" && !state.Rejected
	if status := stack.Status.Rollout; status != nil {
		offer(status.Phase == v1alpha1.RolloutAwaitingApproval, action{Verb: verbApprove, Stage: status.Stage})
		offer(!stopped && !state.Rejected && status.Phase != v1alpha1.RolloutComplete, action{Verb: verbPause})
	}
	offer(stopped, action{Verb: verbResumeRollout})
	offer(true, action{Verb: verbRetry})
	offer(!stack.Spec.Suspend, action{Verb: verbSuspend})
	offer(stack.Spec.Suspend, action{Verb: verbResume})
	offer(cluster != "" && !suspended.Has(cluster) && !stack.Spec.Suspend, action{Verb: verbSuspend, Cluster: cluster})
	offer(suspended.Has(cluster), action{Verb: verbResume, Cluster: cluster})
	return actions
}

// undoTo returns nil for the revision that the clusters are meant to have already.
func undoTo(stack stackstatus.Stack, revision v1alpha1.RevisionStatus) *action {
	state, undo := bindings.RolloutOf(stack.FederatedStack), action{Verb: verbUndo, ToRevision: revision.Number}
	inForce := state.Rejected && revision.Revision == state.Stable || !state.Rejected && revision.Number == stack.Status.Revision
	if inForce || !undo.isPossible(stack) {
		return nil
	}
	return &undo
}

func (a action) isPossible(stack stackstatus.Stack) bool {
	// An action changes only the annotations and spec.suspend.
	scratch := *stack.FederatedStack
	scratch.ObjectMeta = *stack.ObjectMeta.DeepCopy()
	_, err := a.apply(stackstatus.Stack{FederatedStack: &scratch, Bindings: stack.Bindings}, time.Time{})
	return err == nil
}

// apply changes the stack in memory, and says what it did.
func (a action) apply(stack stackstatus.Stack, now time.Time) (outcome string, err error) {
	current := rollout.Of(stack.FederatedStack)
	switch {
	case a.Verb == verbSuspend:
		rollout.SetSuspended(stack.FederatedStack, a.Cluster, true)
		return "suspended", nil
	case a.Verb == verbResume:
		rollout.SetSuspended(stack.FederatedStack, a.Cluster, false)
		return "resumed", nil
	case a.Verb == verbRetry:
		return rollout.Retry{Cluster: a.Cluster}.Request(stack.FederatedStack, stack.Bindings, now)
	case a.Verb == verbApprove && a.Stage != "":
		outcome, err = current.Approve(a.Stage, stack.Status.Revision)
	case a.Verb == verbUndo && a.ToRevision > 0:
		outcome, err = current.Undo(a.ToRevision)
	case a.Verb == verbPause:
		outcome, err = current.Pause()
	case a.Verb == verbResumeRollout:
		outcome, err = current.Resume(now)
	default:
		return "", fmt.Errorf("%q is not an action, or lacks its stage or revision", a.Verb)
	}
	hubclient.SetAnnotation(stack.FederatedStack, v1alpha1.RolloutAnnotation, bindings.EncodeRollout(current.State))
	return outcome, err
}

// postAction reads the stack from the hub, not from the mirror, and patches it under an optimistic lock.
func (s *Server) postAction(r request) (outcome string, err error) {
	mirrored, err := r.stack()
	if err != nil {
		return "", err
	}
	var confirmed struct {
		action
		Shown shown `json:"shown"`
	}
	if err := json.NewDecoder(io.LimitReader(r.Body, maxActionBytes)).Decode(&confirmed); err != nil {
		return "", failure(http.StatusBadRequest, "the action is not valid JSON: %v", err)
	}
	if _, isPlaced := mirrored.ClusterStatuses()[confirmed.Cluster]; confirmed.Cluster != "" && !isPlaced {
		return "", failure(http.StatusBadRequest, "the stack is not placed in cluster %s", confirmed.Cluster)
	}
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		stack := &v1alpha1.FederatedStack{}
		if err := s.Hub.Get(r.Context(), mirrored.Key(), stack); err != nil {
			return err
		}
		if now := shownOf(stack); now != confirmed.Shown {
			return failure(http.StatusConflict, "the stack has changed since it was shown at revision %d, and is now at revision %d: nothing was done, so review it again",
				confirmed.Shown.Revision, now.Revision)
		}
		changed := stack.DeepCopy()
		if outcome, err = confirmed.apply(stackstatus.Stack{FederatedStack: changed, Bindings: mirrored.Bindings}, s.Clock.Now()); err != nil {
			return statusError{http.StatusConflict, err}
		}
		return hubclient.PatchWithLock(r.Context(), s.Hub, stack, func() { *stack = *changed })
	})
	return outcome, err
}
