package query

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/hub/exchange"
	"fedstack.io/fedstack/internal/hub/leftovers"
	"fedstack.io/fedstack/internal/hub/source"
	"fedstack.io/fedstack/internal/util/tree"
)

// Reply is the message that the controller sends the asker.
type Reply struct {
	Answer
	// Error is the message of the error that came with the answer, if any.
	Error string `json:"error,omitempty"`
}

func (r Reply) result() (Answer, error) {
	if r.Error != "" {
		return r.Answer, errors.New(r.Error)
	}
	return r.Answer, nil
}

// Input is the message that an editor sends the controller. Its JSON form passes between releases too.
type Input struct {
	Proposal
	// Administrator counts only in a query of the system namespace, whose editors can read the clusters' tokens anyway.
	Administrator *AdministratorInput `json:"administrator,omitempty"`
}

// AdministratorInput has the rest of an administrator's Request.
type AdministratorInput struct {
	Namespace string               `json:"namespace,omitempty"`
	Leftovers []leftovers.Leftover `json:"leftovers,omitempty"`
}

func (r Request) asAdministrator() Input {
	return Input{Proposal: r.Proposal, Administrator: &AdministratorInput{Namespace: r.Namespace, Leftovers: r.Leftovers}}
}

// showsContent has the questions to which an editor gets a fuller answer than a viewer.
var showsContent = []v1alpha1.QuestionType{v1alpha1.QuestionManifest, v1alpha1.QuestionRender, v1alpha1.QuestionDiff, v1alpha1.QuestionRevisions}

func (c *Client) askController(ctx context.Context, request Request) (Answer, error) {
	reply, err := c.sendQuery(ctx, request.Namespace, request.Question, Input{Proposal: request.Proposal})
	if err != nil {
		return Answer{}, err
	}
	return reply.result()
}

// sendQuery creates a StackQuery, follows it until it is answered, and deletes it.
func (c *Client) sendQuery(ctx context.Context, namespace string, question v1alpha1.Question, input Input) (Reply, error) {
	isDenied := func(verb string) bool { return c.isDeniedQueries(ctx, verb, namespace) }
	needsInput := input.Stack != nil || input.Administrator != nil
	isEditor := (needsInput || slices.Contains(showsContent, question.Type)) && !isDenied("patch")
	if needsInput && !isEditor {
		return Reply{}, c.explainRefusal(roleError("edit", "patch", namespace))
	}
	inbox, err := exchange.NewInbox[Reply]()
	if err != nil {
		return Reply{}, err
	}
	query := &v1alpha1.StackQuery{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: strings.ToLower(string(question.Type) + "-" + rand.Text()[:12])},
		Spec:       v1alpha1.StackQuerySpec{Question: question, PublicKey: inbox.PublicKey(), HasInput: isEditor},
	}
	switch err := c.hub.Create(ctx, query); {
	// A quota or a terminating namespace forbids it too.
	case apierrors.IsForbidden(err) && isDenied("create"):
		return Reply{}, c.explainRefusal(roleError("view", "create", namespace))
	case err != nil:
		return Reply{}, c.explainRefusal(fmt.Errorf("creating a query for the controller in namespace %s: %w", namespace, err))
	}
	defer c.deleteQuery(ctx, query)
	input.Proposal = input.forSending()
	return c.follow(ctx, query, input, inbox)
}

func (c *Client) isDeniedQueries(ctx context.Context, verb, namespace string) bool {
	return c.isDenied(ctx, authorizationv1.ResourceAttributes{Verb: verb, Group: v1alpha1.GroupVersion.Group, Resource: v1alpha1.QueryResource, Namespace: namespace})
}

func (c *Client) follow(ctx context.Context, query *v1alpha1.StackQuery, input Input, inbox *exchange.Inbox[Reply]) (reply Reply, err error) {
	timers := c.local.Timers
	var last v1alpha1.StackQueryStatus
	err = exchange.Follow(ctx, c.hub, query, timers.Clock, timers.QuerySilence, func(version *v1alpha1.StackQuery) (complete bool, err error) {
		// A controller that has restarted publishes another key.
		isNewKey := version.Status.PublicKey != "" && version.Status.PublicKey != last.PublicKey
		last = version.Status
		switch {
		case last.Phase == v1alpha1.QueryRefused:
			return false, fmt.Errorf("the controller refuses the query: %s", last.Message)
		case isNewKey:
			return false, c.sendInput(ctx, query, last.PublicKey, input)
		}
		if reply, complete, err = inbox.Add(last.Answer); err != nil {
			return false, fmt.Errorf("the controller's answer %w", err)
		}
		return complete, nil
	})
	switch {
	case errors.Is(err, exchange.ErrSilent) && last.Phase == "":
		err = fmt.Errorf("the controller has not taken up the query within %s: it is down, or too old to answer queries; ask the hub's administrator", timers.QuerySilence)
	case errors.Is(err, exchange.ErrSilent):
		err = fmt.Errorf("the controller has been silent on the query for %s: it or the hub may be down, so try again", timers.QuerySilence)
	case errors.Is(err, exchange.ErrDeleted):
		err = fmt.Errorf("the query was deleted before it was answered, as it is after %s: try again, or ask for less", timers.QueryTTL)
	}
	return reply, err
}

// forSending leaves out the objects that the stack cannot have as sources.
func (p Proposal) forSending() Proposal {
	p.Sources = slices.DeleteFunc(slices.Clone(p.Sources), func(object *unstructured.Unstructured) bool {
		return !source.UsedBy(p.Stack) || cmp.Or(object.GetNamespace(), p.Stack.Namespace) != p.Stack.Namespace
	})
	return p
}

func (c *Client) sendInput(ctx context.Context, query *v1alpha1.StackQuery, key string, input Input) error {
	parts, err := exchange.Seal(key, input)
	if err != nil {
		return fmt.Errorf("the input %w", err)
	}
	for _, part := range parts {
		patch, err := json.Marshal([]tree.Map{{"op": "test", "path": "/status/publicKey", "value": key}, {"op": "add", "path": "/spec/input", "value": part}})
		if err != nil {
			return err
		}
		switch err := c.hub.Patch(ctx, exchange.MetadataOf(query), client.RawPatch(types.JSONPatchType, patch)); {
		// The controller has dropped the key, or the query is gone. The watch says which.
		case apierrors.IsInvalid(err), apierrors.IsNotFound(err):
			return nil
		case err != nil:
			return fmt.Errorf("sending the input to the controller: %w", err)
		}
	}
	return nil
}

// deleteQuery also runs after an interrupt, and then stops the controller's work. If it fails, the controller deletes the query.
func (c *Client) deleteQuery(ctx context.Context, query *v1alpha1.StackQuery) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.local.Timers.ProbeTimeout)
	defer cancel()
	_ = c.hub.Delete(ctx, query, client.Preconditions{UID: &query.UID})
}

func roleError(role, verb, namespace string) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden,
		Message: fmt.Sprintf("you need the role %s in namespace %s, which lets you %s %s.%s there", role, namespace, verb, v1alpha1.QueryResource, v1alpha1.GroupVersion.Group),
	}}
}

// explainRefusal returns err, unless the cause is that the hub has no queries. No role allows them then either.
func (c *Client) explainRefusal(err error) error {
	isMissing := func(kind string) bool {
		_, err := c.hub.RESTMapper().RESTMapping(v1alpha1.GroupVersion.WithKind(kind).GroupKind(), v1alpha1.GroupVersion.Version)
		return meta.IsNoMatchError(err)
	}
	switch {
	case !isMissing(v1alpha1.QueryKind):
		return err
	case isMissing(v1alpha1.StackKind):
		return errors.New("FedStack is not installed in this cluster: point --context at the hub")
	}
	return fmt.Errorf("you cannot read namespace %s, and the hub's FedStack is too old to answer for you: ask its administrator to upgrade it", c.local.Namespace)
}
