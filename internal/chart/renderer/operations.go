package renderer

import (
	"context"
	"encoding/json"
	"errors"

	"fedstack.io/fedstack/internal/chart/protocol"
	"fedstack.io/fedstack/internal/metrics"
)

// RenderChart renders a chart for one cluster. With a nil lookup, nothing is found.
func (p *Pool) RenderChart(ctx context.Context, request ChartRequest, lookup Lookup) (ChartResult, error) {
	render := &call{tenant: request.Tenant, input: request.Archive, timeout: request.Timeout, lookups: lookups{lookup: lookup}, request: protocol.Request{
		Operation: protocol.RenderChart,
		Release: protocol.Release{
			Name:        request.ReleaseName,
			Namespace:   request.Namespace,
			Values:      request.Values,
			Upgrade:     request.Upgrade,
			Revision:    max(request.Revision, 1),
			KubeVersion: request.Capabilities.KubeVersion,
			KubeMajor:   request.Capabilities.Major,
			KubeMinor:   request.Capabilities.Minor,
			APIVersions: request.Capabilities.APIVersions,
		},
	}}
	render.onTurn = request.OnTurn
	result, err := p.do(ctx, render)
	metrics.ChartRenders.WithLabelValues(resultLabel(err)).Inc()
	metrics.ChartRenderDuration.Observe(render.elapsed.Seconds())
	if err != nil {
		return ChartResult{}, err
	}
	return ChartResult{Objects: result.Objects, CRDs: result.CRDs, AskedAPIs: result.AskedAPIs, AsksAllAPIs: result.AsksAllAPIs}, nil
}

func resultLabel(err error) string {
	if err == nil {
		return "ok"
	}
	if _, failed := errors.AsType[*Error](err); failed {
		return "failed"
	}
	return "error"
}

// LoadChart checks a packaged chart and returns it as it is, or packages the chart at a path in a source. Equal files give
// an equal archive.
func (p *Pool) LoadChart(ctx context.Context, request SourceRequest) (Chart, error) {
	result, err := p.do(ctx, sourceCall(protocol.LoadChart, request))
	if err != nil {
		return Chart{}, err
	}
	chart := Chart{Name: result.ChartName, Version: result.ChartVersion, Archive: result.Archive}
	if len(chart.Archive) == 0 {
		chart.Archive = request.Archive
	}
	return chart, nil
}

// BuildManifests returns the objects of the kustomization at a path in a source, or else of all manifests below it.
func (p *Pool) BuildManifests(ctx context.Context, request SourceRequest) ([]json.RawMessage, error) {
	result, err := p.do(ctx, sourceCall(protocol.BuildManifests, request))
	if err != nil {
		return nil, err
	}
	return result.Objects, nil
}

func sourceCall(operation protocol.Operation, request SourceRequest) *call {
	return &call{tenant: request.Tenant, input: request.Archive, request: protocol.Request{Operation: operation, Path: request.Path}}
}

// ReadIndex parses a repository's index. Its errors quote nothing from the index.
func (p *Pool) ReadIndex(ctx context.Context, request IndexRequest) (Index, error) {
	result, err := p.do(ctx, &call{tenant: request.Tenant, input: request.Index, request: protocol.Request{Operation: protocol.ReadIndex}})
	if err != nil {
		return nil, err
	}
	return result.Index, nil
}
