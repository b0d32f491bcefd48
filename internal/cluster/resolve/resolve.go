package resolve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/cluster/lookup"
	"fedstack.io/fedstack/internal/core/apicatalog"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/core/renders"
	"fedstack.io/fedstack/internal/util/text"
)

// Renderer is the part of renderer.Pool that a Resolver uses.
type Renderer interface {
	RenderChart(context.Context, renderer.ChartRequest, renderer.Lookup) (renderer.ChartResult, error)
}

// Cluster is what a chart can learn of its cluster.
type Cluster interface {
	// APIs is as lookup.Capabilities.
	APIs(ctx context.Context, crds ...string) (lookup.APIs, error)
	// NewReader returns a Reader with the rights of a plan's stack, for one render.
	NewReader(*plan.Plan) Reader
}

// Reader is the part of lookup.Reader that a Resolver uses.
type Reader interface {
	Lookup(context.Context, renderer.LookupRequest) (json.RawMessage, error)
	Secrets() lookup.SecretReads
	HelmRevision(ctx context.Context, namespace, release string) (int, error)
}

// FailedError is a failure of a chart or its values, so the same task would fail again. It quotes no secret value.
type FailedError struct{ Message string }

func (e *FailedError) Error() string { return e.Message }

// Resolver renders the charts of one plan.
type Resolver struct {
	Renderer Renderer
	Cluster  Cluster
	Plan     *plan.Plan
	// Open reads the stack's stored renders, and Key returns the key for the hashes of a new one.
	Open renders.Opener
	Key  func(context.Context) ([]byte, error)

	// onTurn is as in renderer.ChartRequest.
	onTurn func()
}

// Resolve returns the render for a task: an earlier one if that serves, and otherwise a new one. An error that is not
// a *FailedError may pass. It returns nil for a lost render that cannot be made again.
func (r Resolver) Resolve(ctx context.Context, task renders.Task) (*plan.RenderedChart, error) {
	if task.BeforeAdoption != nil {
		adopts, err := r.hasLiveObject(ctx, task, task.BeforeAdoption, func(isOurs bool) bool { return !isOurs })
		if err != nil {
			return nil, err
		}
		if adopts {
			task = task.AsFirst()
		}
	}
	for _, entry := range task.Earlier {
		earlier, err := r.Open(entry.Hash)
		if err != nil && !errors.Is(err, renders.ErrLost) {
			return nil, err
		}
		if err == nil && task.CanReuse(entry, earlier) {
			return earlier, nil
		}
	}
	if task.InventoryOnly {
		return r.renderForInventory(ctx, task)
	}
	render, err := r.render(ctx, task)
	if err != nil {
		return nil, err
	}
	if err := r.Plan.CheckRender(task.Input.Member, render); err != nil {
		return nil, &FailedError{Message: err.Error()}
	}
	return render, nil
}

// renderForInventory does not fail for good, because no edit could mend a revision that is gone.
func (r Resolver) renderForInventory(ctx context.Context, task renders.Task) (render *plan.RenderedChart, err error) {
	if task.Input.Archive != nil {
		render, err = r.render(ctx, task)
	}
	if _, failed := errors.AsType[*FailedError](err); failed {
		err = nil
	}
	return render, err
}

func (r Resolver) render(ctx context.Context, task renders.Task) (*plan.RenderedChart, error) {
	var crds []string
	if i := slices.IndexFunc(r.Plan.Members, func(member *plan.Member) bool { return member.Name == task.Input.Member }); i >= 0 {
		crds = r.Plan.CRDsAwaitedBy(r.Plan.Members[i])
	}
	apis, err := r.Cluster.APIs(ctx, crds...)
	if err != nil {
		return nil, err
	}
	if task.First && task.Input.Adopt {
		// The release keeps Helm's number, because a chart may put it into its pod templates.
		revision, err := r.Cluster.NewReader(r.Plan).HelmRevision(ctx, task.Input.Namespace, task.Input.ReleaseName)
		if err != nil {
			return nil, err
		}
		task.Upgrade, task.Revision = revision > 0, max(revision, 1)
	}
	render, err := r.renderOnce(ctx, task, apis)
	if err != nil || !task.First || task.Upgrade {
		return render, err
	}
	if task.Upgrade, err = r.isInstalled(ctx, task, render); err != nil || !task.Upgrade {
		return render, err
	}
	return r.renderOnce(ctx, task, apis)
}

func (r Resolver) renderOnce(ctx context.Context, task renders.Task, apis lookup.APIs) (*plan.RenderedChart, error) {
	input, reader := task.Input, r.Cluster.NewReader(r.Plan)
	values, err := input.Values()
	if err != nil {
		return nil, &FailedError{Message: err.Error()}
	}
	result, err := r.Renderer.RenderChart(ctx, renderer.ChartRequest{
		Tenant: r.Plan.Owner.Namespace, Archive: input.Archive,
		ReleaseName: input.ReleaseName, Namespace: input.Namespace, Values: values,
		Upgrade: task.Upgrade, Revision: task.Revision, Capabilities: apis.Capabilities, OnTurn: r.onTurn,
	}, reader.Lookup)
	if err != nil {
		return nil, classify(err, input.Sensitive() || reader.Secrets().Any(), apis.Undiscovered)
	}

	facts := plan.RenderFacts{Upgrade: task.Upgrade, Revision: task.Revision, KubeVersion: apis.KubeVersion, Secrets: namesOf(reader.Secrets())}
	guessed := result.AsksAllAPIs && len(apis.Undiscovered) > 0
	for _, name := range result.AskedAPIs {
		if facts.APIs == nil {
			facts.APIs = map[string]bool{}
		}
		facts.APIs[name] = slices.Contains(apis.APIVersions, name)
		guessed = guessed || apicatalog.IsWithin(name, apis.Undiscovered)
	}
	// The chart would leave out, and so have pruned, what it thinks that the cluster cannot take.
	if guessed {
		return nil, fmt.Errorf("it asks which APIs are served, and %s does not answer", text.List(apis.Undiscovered))
	}
	key, err := r.Key(ctx)
	if err != nil {
		return nil, err
	}
	render, err := plan.NewRenderedChart(r.Plan.Owner.NamespacedName, input, result.Objects, result.CRDs, facts, key)
	if err != nil {
		return nil, &FailedError{Message: "the chart yields an invalid object: " + err.Error()}
	}
	return render, nil
}

type redactable interface {
	error
	Redacted() string
}

// classify returns a *FailedError for an error of the chart, and any other error as it is.
func classify(err error, sensitive bool, undiscovered []string) error {
	failure, failed := errors.AsType[redactable](err)
	if !failed {
		return err
	}
	message := failure.Error()
	if sensitive {
		message = failure.Redacted()
	}
	if _, inTemplate := errors.AsType[*renderer.Error](err); inTemplate && len(undiscovered) > 0 {
		message += fmt.Sprintf(" (%s did not answer)", text.List(undiscovered))
	}
	return &FailedError{Message: "the chart does not render: " + message}
}

// namesOf returns the value for plan.RenderFacts.Secrets.
func namesOf(reads lookup.SecretReads) (names []string) {
	if reads.Listed {
		return []string{plan.AllSecrets}
	}
	for _, name := range reads.Names {
		names = append(names, name.String())
	}
	slices.Sort(names)
	return slices.Compact(names)
}
