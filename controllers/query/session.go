package query

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/hub/exchange"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/internal/view/diff"
	"fedstack.io/fedstack/internal/view/query"
)

// session answers one query. It starts from the beginning, however far an earlier one has got.
type session struct {
	*reconciler
	query  *metav1.PartialObjectMetadata
	ticket *ticket
	cancel context.CancelFunc
}

// refusedError ends a query without an answer. Its message is not encrypted, so it must quote no input.
type refusedError struct{ error }

// run answers or refuses the query, and deletes it: the asker's watch has every version, so nothing need stay on the
// hub. It returns an error only if another session might do better.
func (s *session) run(ctx context.Context) error {
	asked := &v1alpha1.StackQuery{}
	if err := s.hub.Get(ctx, client.ObjectKeyFromObject(s.query), asked); err != nil || asked.UID != s.query.UID {
		return err
	}
	if asked.Status.Phase != v1alpha1.QueryAnswered && asked.Status.Phase != v1alpha1.QueryRefused {
		err := s.serve(ctx, asked.Spec)
		if refusal, isRefused := errors.AsType[refusedError](err); isRefused {
			return s.refuse(ctx, s.query, refusal.Error())
		}
		if err != nil {
			return err
		}
	}
	return s.delete(ctx, s.query)
}

func (s *session) serve(ctx context.Context, spec v1alpha1.StackQuerySpec) error {
	queued := v1alpha1.StackQueryStatus{Phase: v1alpha1.QueryQueued}
	if err := s.writeStatus(ctx, s.query, queued); err != nil {
		return err
	}
	if err := s.withHeartbeat(ctx, queued, s.ticket.awaitTurn); err != nil {
		return err
	}

	request, audience := query.Request{Namespace: s.query.Namespace, Question: spec.Question}, diff.Viewer
	if spec.HasInput {
		input, err := s.receiveInput(ctx)
		if err != nil {
			return err
		}
		request.Proposal, audience = input.Proposal, diff.Editor
		if rest := input.Administrator; rest != nil && s.query.Namespace == s.systemNamespace {
			request.Namespace, request.Leftovers, audience = rest.Namespace, rest.Leftovers, diff.Administrator
		}
	}
	var parts []v1alpha1.QueryPart
	err := s.withHeartbeat(ctx, v1alpha1.StackQueryStatus{Phase: v1alpha1.QueryRunning}, func(ctx context.Context) (err error) {
		parts, err = exchange.Seal(spec.PublicKey, s.reply(ctx, audience, request))
		if err != nil {
			return refusedError{fmt.Errorf("the answer %w", err)}
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	for _, part := range parts {
		status := v1alpha1.StackQueryStatus{Phase: v1alpha1.QueryRunning, Answer: &part}
		if part.Number == part.Count {
			status.Phase = v1alpha1.QueryAnswered
		}
		if err := s.writeStatus(ctx, s.query, status); err != nil {
			return err
		}
	}
	return nil
}

// receiveInput publishes a new key, and returns what is encrypted for it. That cannot have been in the query when it
// was created, so its sender may patch queries.
func (s *session) receiveInput(ctx context.Context) (input query.Input, err error) {
	inbox, err := exchange.NewInbox[query.Input]()
	if err != nil {
		return input, err
	}
	// An earlier session's input may still be in the spec. New input changes the generation.
	published, err := s.patchStatus(ctx, s.query, v1alpha1.StackQueryStatus{Phase: v1alpha1.QueryRunning, PublicKey: inbox.PublicKey()})
	if err != nil {
		return input, err
	}
	err = exchange.Follow(ctx, s.hub, published, s.timers.Clock, s.timers.QuerySilence, func(version *v1alpha1.StackQuery) (complete bool, err error) {
		if version.Generation == published.Generation {
			return false, nil
		}
		if input, complete, err = inbox.Add(version.Spec.Input); err != nil {
			return false, refusedError{fmt.Errorf("the input %w", err)}
		}
		return complete, nil
	})
	if errors.Is(err, exchange.ErrSilent) {
		err = refusedError{fmt.Errorf("no input has arrived for %s", s.timers.QuerySilence)}
	}
	return input, err
}

func (s *session) reply(ctx context.Context, audience diff.Audience, request query.Request) (reply query.Reply) {
	// This runs outside any reconcile, and a panic over one query must not stop the process.
	defer func() {
		if cause := recover(); cause != nil {
			ctrl.LoggerFrom(ctx).Error(fmt.Errorf("panic: %v", cause), "A query has failed", "query", client.ObjectKeyFromObject(s.query))
			reply = query.Reply{Error: "the controller has failed on this query: its log says why"}
		}
	}()
	// The asker is told what goes wrong. Clients would also log each request that ends with its connection.
	answer, err := s.answer(logr.NewContext(ctx, logr.Discard()), audience, request)
	reply.Answer = answer
	if err != nil {
		reply.Error = err.Error()
	}
	return reply
}

// withHeartbeat writes a status again and again until work returns, so that the asker can tell slow from gone.
func (s *session) withHeartbeat(ctx context.Context, status v1alpha1.StackQueryStatus, work func(context.Context) error) error {
	done := make(chan error, 1)
	go func() { done <- work(ctx) }()
	ticker := s.timers.Clock.NewTicker(s.timers.QueryHeartbeat)
	defer ticker.Stop()
	for {
		select {
		case err := <-done:
			return err
		case <-ticker.C():
			_ = s.writeStatus(ctx, s.query, status) // The next one may get through.
		}
	}
}

func (r *reconciler) writeStatus(ctx context.Context, asked client.Object, status v1alpha1.StackQueryStatus) error {
	_, err := r.patchStatus(ctx, asked, status)
	return err
}

// patchStatus replaces the status, and never that of another query with the same name.
func (r *reconciler) patchStatus(ctx context.Context, asked client.Object, status v1alpha1.StackQueryStatus) (*metav1.PartialObjectMetadata, error) {
	status.LastHeartbeatTime = metav1.NewTime(r.timers.Clock.Now())
	patch, err := json.Marshal([]tree.Map{{"op": "test", "path": "/metadata/uid", "value": asked.GetUID()}, {"op": "add", "path": "/status", "value": status}})
	if err != nil {
		return nil, err
	}
	patched := exchange.MetadataOf(asked)
	return patched, r.send(ctx, func(ctx context.Context) error {
		return r.hub.Status().Patch(ctx, patched, client.RawPatch(types.JSONPatchType, patch))
	})
}

// send lets a request finish once it has started. A session's last ones lead to the deletion that cancels it.
func (r *reconciler) send(ctx context.Context, request func(context.Context) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), r.timers.RequestTimeout)
	defer cancel()
	return request(ctx)
}
