package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/hub/leftovers"
	"fedstack.io/fedstack/internal/hub/revisionstore"
	"fedstack.io/fedstack/internal/view/diagram"
	"fedstack.io/fedstack/internal/view/diff"
)

// Request is a question about the stacks of one namespace.
type Request struct {
	Namespace string
	v1alpha1.Question
	// Proposal has no stack if the question is about the one on the hub.
	Proposal Proposal
	// Leftovers are those to remove.
	Leftovers []leftovers.Leftover
}

// Answer has the fields that its question fills. Its JSON form passes between releases, so fields may only be added.
type Answer struct {
	Clusters    []Cluster            `json:"clusters,omitzero"`
	Objects     []Object             `json:"objects,omitzero"`
	Manifest    string               `json:"manifest,omitzero"`
	Diagram     *diagram.Diagram     `json:"diagram,omitzero"`
	Rendered    diff.Rendered        `json:"rendered,omitzero"`
	Differences []Difference         `json:"differences,omitzero"`
	Leftovers   []leftovers.Leftover `json:"leftovers,omitzero"`
	Removals    []Removal            `json:"removals,omitzero"`

	Notes    []string `json:"notes,omitzero"`
	Warnings []string `json:"warnings,omitzero"`
	// Gaps has an error message for each cluster that the answer does not cover.
	Gaps []string `json:"gaps,omitzero"`
}

// errors returns the answer's gaps, followed by the error that came with it, if any.
func (a Answer) errors(err error) (all []error) {
	for _, gap := range a.Gaps {
		all = append(all, errors.New(gap))
	}
	if err != nil {
		all = append(all, err)
	}
	return all
}

// Answerer answers questions with a client that can read the system namespace. Unless its audience is an administrator,
// it tells no more than the stacks of the request's namespace could find out. It is safe for concurrent use.
type Answerer struct {
	diff.Hub
	Renderer *renderer.Pool
	// AllowedSources is the value of the controller's flag.
	AllowedSources string
}

// Answer works out the answer to a request.
func (a Answerer) Answer(ctx context.Context, request Request) (answer Answer, err error) {
	if request.Cluster != "" && len(validation.IsDNS1123Subdomain(request.Cluster)) > 0 {
		return answer, fmt.Errorf("%q is not a valid cluster name", request.Cluster)
	}
	if request.Proposal.Stack != nil {
		return a.answerProposal(ctx, request)
	}
	switch request.Type {
	case v1alpha1.QuestionClusters:
		answer.Clusters, err = a.clusters(ctx, request.Namespace)
		return answer, err
	case v1alpha1.QuestionLeftovers:
		return a.leftovers(ctx, request)
	case v1alpha1.QuestionRemoveLeftovers:
		return a.removeLeftovers(ctx, request)
	case v1alpha1.QuestionGraph:
		return a.graph(ctx, request)
	case v1alpha1.QuestionObjects, v1alpha1.QuestionManifest, v1alpha1.QuestionRevisions, v1alpha1.QuestionRender:
		return a.answerForCluster(ctx, request)
	case v1alpha1.QuestionDiff:
		return answer, errors.New("the query has no stack to compare")
	}
	return answer, fmt.Errorf("the controller is too old to know the question %q: ask the hub's administrator to upgrade it", request.Type)
}

func (a Answerer) answerForCluster(ctx context.Context, request Request) (answer Answer, err error) {
	if request.Cluster == "" {
		return answer, errors.New("no cluster was given")
	}
	stack, err := a.liveStack(ctx, request)
	switch {
	case err != nil:
	case request.Type == v1alpha1.QuestionObjects:
		answer.Objects, err = a.Objects(ctx, stack, request.Cluster, request.Member)
	case request.Type == v1alpha1.QuestionManifest:
		answer.Manifest, err = a.Manifest(ctx, stack, request.Cluster, request.Object)
	case request.Type == v1alpha1.QuestionRevisions:
		answer.Differences, err = a.CompareRevisions(ctx, stack, request.FromRevision, request.ToRevision, request.Cluster)
	default:
		return a.renderLive(ctx, stack, request.Question)
	}
	return answer, err
}

func (a Answerer) liveStack(ctx context.Context, request Request) (*v1alpha1.FederatedStack, error) {
	if len(validation.IsDNS1123Subdomain(request.Stack)) > 0 {
		return nil, fmt.Errorf("%q is not a valid stack name", request.Stack)
	}
	key, stack := client.ObjectKey{Namespace: request.Namespace, Name: request.Stack}, &v1alpha1.FederatedStack{}
	switch err := a.Get(ctx, key, stack); {
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("there is no stack %s in namespace %s", key.Name, key.Namespace)
	case err != nil:
		return nil, fmt.Errorf("reading stack %s: %w", key, err)
	}
	return stack, nil
}

func (a Answerer) renderLive(ctx context.Context, stack *v1alpha1.FederatedStack, question v1alpha1.Question) (answer Answer, err error) {
	binding, err := a.BindingOf(ctx, stack, question.Cluster)
	if err != nil {
		return answer, err
	}
	switch assignment := binding.Spec.Assignment; {
	case !stack.DeletionTimestamp.IsZero():
		return answer, fmt.Errorf("stack %s is being deleted, so no cluster gets anything from it", stack.Name)
	// The controller has yet to act on the spec, or the rollout has yet to reach the cluster.
	case assignment == nil || stack.Status.ObservedGeneration != stack.Generation:
		return a.renderProposal(ctx, Proposal{Stack: stack}, question)
	case assignment.Number != stack.Status.Revision:
		answer.Notes = []string{fmt.Sprintf("cluster %s is assigned revision %d, and the latest is %d", question.Cluster, assignment.Number, stack.Status.Revision)}
	}
	answer.Rendered, err = a.RenderAssigned(ctx, stack, binding, question.Member)
	return answer, err
}

func (a Answerer) answerProposal(ctx context.Context, request Request) (Answer, error) {
	proposal := request.Proposal
	if a.Audience != diff.Administrator {
		var err error
		if proposal, err = proposal.asAdmitted(request.Namespace); err != nil {
			return Answer{}, err
		}
	}
	switch request.Type {
	case v1alpha1.QuestionRender:
		return a.renderProposal(ctx, proposal, request.Question)
	case v1alpha1.QuestionDiff:
		return a.diff(ctx, proposal)
	default:
		return Answer{}, fmt.Errorf("the question %q takes no stack as its input", request.Type)
	}
}

func (a Answerer) renderProposal(ctx context.Context, proposal Proposal, question v1alpha1.Question) (answer Answer, err error) {
	revision, err := a.compile(ctx, proposal)
	if err == nil {
		answer.Rendered, err = a.RenderLatest(ctx, proposal.Stack, revision, question.Cluster, question.Member)
	}
	return answer, err
}

func (a Answerer) diff(ctx context.Context, proposal Proposal) (answer Answer, err error) {
	revision, err := a.compile(ctx, proposal)
	if err != nil {
		return answer, err
	}
	clusters, err := a.Compare(ctx, proposal.Stack, revision)
	if err != nil {
		return answer, err
	}
	warnings := sets.New[string]()
	for _, cluster := range clusters {
		warnings.Insert(cluster.Warnings...)
		if cluster.Err != nil {
			answer.Gaps = append(answer.Gaps, fmt.Sprintf("cluster %s: %v", cluster.Name, cluster.Err))
		}
	}
	answer.Warnings, answer.Differences = sets.List(warnings), diff.Differences(client.ObjectKeyFromObject(proposal.Stack), clusters)
	return answer, nil
}

func (a Answerer) graph(ctx context.Context, request Request) (answer Answer, err error) {
	stack, err := a.liveStack(ctx, request)
	if err != nil {
		return answer, err
	}
	key, store := client.ObjectKeyFromObject(stack), revisionstore.NewReader(a.Client, a.Namespace)
	history, err := store.History(ctx, key)
	if err != nil || len(history.Revisions) == 0 {
		return answer, cmp.Or(err, fmt.Errorf("stack %s has no revision yet", stack.Name))
	}
	revision, err := store.Open(ctx, key, history.Revisions[0].Hash)
	if err != nil {
		return answer, fmt.Errorf("reading revision %d: %w", history.Revisions[0].Number, err)
	}
	outline, err := revision.Outline()
	if err != nil {
		return answer, err
	}
	drawing, charts := diagram.New(outline), revision.ChartOutlines()
	for _, member := range slices.Sorted(maps.Keys(charts)) {
		if cause := charts[member].Error; cause != "" {
			drawing.MarkUnknown(member)
			answer.Notes = append(answer.Notes, fmt.Sprintf("member %s is drawn without its objects: its chart does not render without a cluster: %s", member, cause))
		}
	}
	answer.Diagram = drawing
	return answer, nil
}
