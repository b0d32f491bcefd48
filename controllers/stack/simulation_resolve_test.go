package stack

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/cluster/lookup"
	"fedstack.io/fedstack/internal/cluster/resolve"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/core/renders"
)

// simulatedJob is a render that has ended. Like the controller's, it is recorded by a later sync, if there is one.
type simulatedJob struct {
	task   renders.Task
	render *plan.RenderedChart
	err    error
}

func (s *simulatedStack) openRender(hash string) (*plan.RenderedChart, error) {
	if render := s.renders[hash]; render != nil {
		return render, nil
	}
	return nil, renders.ErrLost
}

// recordRenders is the part of the resolve step that comes before a decision. It returns the failures of renders, or
// true if it has changed the binding's record.
func (c *simulatedCluster) recordRenders(s *simulatedStack, own renderedPlan, state *simulatedSyncState) (failures map[string]decide.RenderFailure, recorded bool) {
	binding, record, current := s.bindings[c.name], own.renders.Record, map[string]simulatedJob{}
	failures = map[string]decide.RenderFailure{}
	for _, member := range own.Members {
		if !member.Unrendered || member.Chart == nil {
			continue
		}
		key := own.renders.TaskFor(binding, member).Key
		job, ended := state.jobs[key]
		switch {
		case !ended:
			continue
		case job.err != nil:
			failures[member.Name] = decide.RenderFailure{Message: job.err.Error(), Permanent: true}
		default:
			s.renders[job.render.Hash()], record, recorded = job.render, record.With(job.task, job.render), true
		}
		current[key] = job
	}
	state.jobs = current
	if recorded && !c.dies() {
		record.Store(binding)
	}
	return failures, recorded
}

// advanceRenders is the part that follows a decision. It returns false if a render has just ended.
func (c *simulatedCluster) advanceRenders(s *simulatedStack, own renderedPlan, state *simulatedSyncState, report decide.Report) (settled bool) {
	binding, before := s.bindings[c.name], len(state.jobs)
	resolver := resolve.Resolver{
		Renderer: &c.charts, Cluster: c, Plan: own.Plan, Open: s.openRender,
		Key: func(context.Context) ([]byte, error) { return []byte("key"), nil },
	}
	for _, member := range report.Renderable {
		job := simulatedJob{task: own.renders.TaskFor(binding, member)}
		if _, ended := state.jobs[job.task.Key]; ended {
			continue
		}
		if job.render, job.err = resolver.Resolve(c.t.Context(), job.task); !errors.As(job.err, new(*resolve.FailedError)) {
			c.must(job.err)
		}
		state.jobs[job.task.Key] = job
	}
	next := own.renders.Record.WithProgress(own.renders.ProgressOf(binding, own.Plan, report, nil))
	if !slices.Equal(next, own.renders.Record) && !c.dies() {
		next.Store(binding)
	}
	return len(state.jobs) == before
}

// sweepRenders deletes the renders that no binding lists.
func (s *simulatedStack) sweepRenders() {
	maps.DeleteFunc(s.renders, func(hash string, _ *plan.RenderedChart) bool {
		return !slices.ContainsFunc(slices.Collect(maps.Values(s.bindings)), func(binding *v1alpha1.StackBinding) bool {
			record, err := renders.RecordOf(binding)
			return err != nil || record.Hashes().Has(hash)
		})
	})
}

// APIs implements resolve.Cluster.
func (*simulatedCluster) APIs(context.Context, ...string) (lookup.APIs, error) {
	return lookup.APIs{Capabilities: renderer.Capabilities{KubeVersion: "v1.34.0"}}, nil
}

// NewReader implements resolve.Cluster.
func (c *simulatedCluster) NewReader(*plan.Plan) resolve.Reader { return &simulatedReader{cluster: c} }

type simulatedReader struct {
	cluster *simulatedCluster
	secrets lookup.SecretReads
}

func (r *simulatedReader) Lookup(_ context.Context, request renderer.LookupRequest) (json.RawMessage, error) {
	id := plan.ID{GroupKind: schema.FromAPIVersionAndKind(request.APIVersion, request.Kind).GroupKind(), Namespace: request.Namespace, Name: request.Name}
	if id.GroupKind == plan.SecretKind {
		r.secrets.Names = append(r.secrets.Names, types.NamespacedName{Namespace: id.Namespace, Name: id.Name})
	}
	if live := r.cluster.objects[id]; live != nil {
		return json.Marshal(live.Object)
	}
	return nil, nil
}

func (r *simulatedReader) Secrets() lookup.SecretReads { return r.secrets }

func (*simulatedReader) HelmRevision(context.Context, string, string) (int, error) { return 0, nil }
