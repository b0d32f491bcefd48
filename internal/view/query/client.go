package query

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/hub/leftovers"
	"fedstack.io/fedstack/internal/util/timing"
	"fedstack.io/fedstack/internal/view/diagram"
	"fedstack.io/fedstack/internal/view/diff"
)

type (
	// Object is one object of a stack in one cluster, without its content.
	Object = diff.Object
	// Difference is one change to one object.
	Difference = diff.Difference
)

// Client asks questions as one user of the hub. It is safe for concurrent use. If the user lacks a role that a question
// needs, apierrors.IsForbidden is true of the error, whose message names the role.
type Client struct {
	hub   client.WithWatch
	local Answerer
}

// NewClient returns a Client. It sends no request, and the caller closes the pool.
func NewClient(hub client.WithWatch, systemNamespace string, pool *renderer.Pool) *Client {
	return &Client{hub: hub, local: Answerer{Hub: diff.Hub{
		Client: hub, Namespace: systemNamespace, Renderer: pool, Timers: timing.Default(), Audience: diff.Administrator,
	}, Renderer: pool}}
}

// WithAllowedSources returns a Client that knows the controller's --allowed-sources. That matters only where the Client
// fetches a chart itself.
func (c *Client) WithAllowedSources(prefixes string) *Client {
	changed := *c
	changed.local.AllowedSources = prefixes
	return &changed
}

// Clusters returns the joined clusters that the stacks of a namespace may use, sorted by name. For the empty namespace
// it returns all of them, which takes the right to list KubeFedClusters. The list is never nil.
func (c *Client) Clusters(ctx context.Context, namespace string) ([]Cluster, error) {
	answer, err := c.ask(ctx, Request{Namespace: namespace, Question: v1alpha1.Question{Type: v1alpha1.QuestionClusters}})
	return answer.Clusters, err
}

// Objects returns the objects of the revision that a cluster is assigned, in dependency order, with their states there.
// member is empty for all members.
func (c *Client) Objects(ctx context.Context, stack client.ObjectKey, cluster, member string) ([]Object, error) {
	answer, err := c.askAbout(ctx, stack, v1alpha1.Question{Type: v1alpha1.QuestionObjects, Cluster: cluster, Member: member})
	return answer.Objects, err
}

// Manifest returns the masked YAML of the object that has an Object.ID.
func (c *Client) Manifest(ctx context.Context, stack client.ObjectKey, cluster, objectID string) (string, error) {
	answer, err := c.askAbout(ctx, stack, v1alpha1.Question{Type: v1alpha1.QuestionManifest, Cluster: cluster, Object: objectID})
	return answer.Manifest, err
}

// CompareRevisions returns how two stored revisions differ, as rendered for one cluster. An entry with no Action is a
// note, to be read as its Object followed by its Obstacle: "member db" "is not compared: ...".
func (c *Client) CompareRevisions(ctx context.Context, stack client.ObjectKey, from, to int64, cluster string) ([]Difference, error) {
	answer, err := c.askAbout(ctx, stack, v1alpha1.Question{Type: v1alpha1.QuestionRevisions, Cluster: cluster, FromRevision: from, ToRevision: to})
	return answer.Differences, err
}

// Graph draws the newest revision of a stack, with the objects of its charts.
func (c *Client) Graph(ctx context.Context, stack client.ObjectKey) (drawing *diagram.Diagram, notes []string, err error) {
	answer, err := c.askAbout(ctx, stack, v1alpha1.Question{Type: v1alpha1.QuestionGraph})
	return answer.Diagram, answer.Notes, err
}

// Proposal is a stack from a user's files.
type Proposal struct {
	Stack *v1alpha1.FederatedStack `json:"stack,omitempty"`
	// Sources take precedence over the objects on the hub.
	Sources []*unstructured.Unstructured `json:"sources,omitempty"`
}

// Render returns what a cluster gets from a stack on the hub. member is empty for all members.
func (c *Client) Render(ctx context.Context, stack client.ObjectKey, cluster, member string) (rendered diff.Rendered, notes []string, err error) {
	answer, err := c.askAbout(ctx, stack, v1alpha1.Question{Type: v1alpha1.QuestionRender, Cluster: cluster, Member: member})
	return answer.Rendered, answer.Notes, err
}

// RenderProposal returns what a cluster would get once a proposal is applied and rolled out.
func (c *Client) RenderProposal(ctx context.Context, proposal Proposal, cluster, member string) (diff.Rendered, error) {
	answer, err := c.propose(ctx, proposal, v1alpha1.Question{Type: v1alpha1.QuestionRender, Cluster: cluster, Member: member})
	return answer.Rendered, err
}

// Diff returns what applying a proposal would change. It goes on after an error in one cluster, and returns them all.
func (c *Client) Diff(ctx context.Context, proposal Proposal) (differences []Difference, warnings []string, errs []error) {
	answer, err := c.propose(ctx, proposal, v1alpha1.Question{Type: v1alpha1.QuestionDiff})
	return answer.Differences, answer.Warnings, answer.errors(err)
}

// Leftovers searches one cluster, or all if the name is empty. For a user who can read the system namespace it finds
// the leftovers of all stacks, and otherwise those of one namespace. Only the former can be removed. If the search is
// incomplete, it returns what it found along with the errors.
func (c *Client) Leftovers(ctx context.Context, namespace, cluster string) ([]leftovers.Leftover, []error) {
	answer, err := c.ask(ctx, Request{Namespace: namespace, Question: v1alpha1.Question{Type: v1alpha1.QuestionLeftovers, Cluster: cluster}})
	return append([]leftovers.Leftover{}, answer.Leftovers...), answer.errors(err)
}

func (c *Client) askAbout(ctx context.Context, stack client.ObjectKey, question v1alpha1.Question) (Answer, error) {
	question.Stack = stack.Name
	return c.ask(ctx, Request{Namespace: stack.Namespace, Question: question})
}

func (c *Client) propose(ctx context.Context, proposal Proposal, question v1alpha1.Question) (Answer, error) {
	question.Stack = proposal.Stack.Name
	return c.ask(ctx, Request{Namespace: proposal.Stack.Namespace, Question: question, Proposal: proposal})
}

func (c *Client) ask(ctx context.Context, request Request) (Answer, error) {
	if c.AnswersItself(ctx, request.Namespace, request.Type) {
		return c.answerItself(ctx, request)
	}
	return c.askController(ctx, request)
}
