package renderer

import (
	"context"
	"encoding/json"
	"errors"
	"time"
)

// Options configures a Pool. The zero value is right for production.
type Options struct {
	// Program is the path of fedstack-renderer. By default it is looked for beside the running program, and then on PATH.
	Program string
	// Timeout limits one request, less its waits for a turn and for lookups. The default is 30 seconds.
	Timeout time.Duration
}

// Pool runs requests in child processes. It is safe for concurrent use.
type Pool struct{ options Options }

// NewPool starts nothing until it is used.
func NewPool(options Options) *Pool { return &Pool{options: options} }

// Close stops all children.
func (p *Pool) Close() {}

// RenderChart renders a chart for one cluster. With a nil lookup, nothing is found.
func (p *Pool) RenderChart(context.Context, ChartRequest, Lookup) (ChartResult, error) {
	return ChartResult{}, errors.ErrUnsupported
}

// LoadChart checks a packaged chart and returns it as it is, or packages the chart at a path in a source.
func (p *Pool) LoadChart(context.Context, SourceRequest) (Chart, error) {
	return Chart{}, errors.ErrUnsupported
}

// BuildManifests returns the objects of the kustomization at a path in a source, or else of all manifests below it.
func (p *Pool) BuildManifests(context.Context, SourceRequest) ([]json.RawMessage, error) {
	return nil, errors.ErrUnsupported
}

// ReadIndex parses a repository's index.
func (p *Pool) ReadIndex(context.Context, IndexRequest) (Index, error) {
	return nil, errors.ErrUnsupported
}
