package source

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/core/plan"
)

// optionalOutlineTimeout is for a member that can do without its outline. A chart that loops would otherwise use up the
// renderer's whole time limit twice before any cluster reports it.
const optionalOutlineTimeout = 10 * time.Second

// maxOutlinesAtOnce is for one stack, and is a tenant's share of the renderer. It bounds the results that are held before
// their size is checked.
const maxOutlinesAtOnce = 6

// outlineKey identifies all that an outline depends on.
type outlineKey struct {
	input     string
	sensitive bool
	// required is true if the member divides replicas.
	required bool
}

func outlineKeyOf(input plan.ChartInput, required bool) outlineKey {
	// If the values are invalid, the outline says so.
	hash, _ := input.Hash()
	return outlineKey{input: hash, sensitive: input.Sensitive(), required: required}
}

// outline is the state of one chart's outline.
type outline struct {
	// result is nil until it has been rendered, or found in a revision.
	result   *plan.ChartOutline
	required bool
	attempts attempts[plan.ChartOutline]
}

// renderOutline returns an error only if the renderer itself has failed.
func (l *Loader) renderOutline(ctx context.Context, namespace string, input plan.ChartInput, required bool) (plan.ChartOutline, error) {
	values, err := input.Values()
	if err != nil {
		return plan.ChartOutline{Error: "its values cannot be filled in without a cluster"}, nil //nolint:nilerr // The error may quote a value.
	}
	request := renderer.ChartRequest{
		Tenant: namespace, Archive: input.Archive, ReleaseName: input.ReleaseName, Namespace: input.Namespace, Values: values,
	}
	if !required {
		request.Timeout = optionalOutlineTimeout
	}
	result, err := l.Renderer.RenderChart(ctx, request, nil)
	failure, isOfInput := errors.AsType[*renderer.Error](err)
	switch {
	case isOfInput && input.Sensitive():
		return plan.ChartOutline{Error: failure.Redacted()}, nil
	case isOfInput:
		return plan.ChartOutline{Error: failure.Error()}, nil
	}
	return plan.ChartOutline{Objects: result.Objects, CRDs: result.CRDs}, err
}

// addOutlines completes a candidate once all its outlines are there. Until then it says which one it waits for.
func (p *pass) addOutlines(c *candidate) (waiting *PendingError) {
	if c.outlines == nil {
		p.collectOutlines(c)
	}
	if c.outlines == nil {
		return nil // The revisions cannot be read, which Resolve reports.
	}
	running, size := p.finishOutlines()
	if size > plan.MaxBytes {
		p.keepOutlines(nil)
		c.outlines, c.err = nil, errStackTooLarge
		return nil
	}
	results := map[string]plan.ChartOutline{}
	for _, input := range c.revision.OutlineInputs() {
		state := c.outlines[input.Member]
		if running < maxOutlinesAtOnce && p.startOutline(state, input) {
			running++
		}
		if state.result != nil {
			results[input.Member] = *state.result
		} else if waiting == nil || errors.Is(waiting, errInProgress) && state.attempts.err != nil {
			waiting = waitsForRenderer(input.Member, cmp.Or[error](state.attempts.err, errRendering))
		}
	}
	if waiting == nil {
		c.complete = true
		if len(results) > 0 {
			c.revision, c.err = c.revision.WithOutlines(p.stack, results)
		}
	}
	return waiting
}

// collectOutlines gives a candidate the outlines that need no new render, and drops those that it has no use for.
func (p *pass) collectOutlines(c *candidate) {
	byMember, byKey := map[string]*outline{}, map[outlineKey]*outline{}
	var stored map[outlineKey]plan.ChartOutline
	for _, input := range c.revision.OutlineInputs() {
		required := slices.ContainsFunc(p.members, func(member *packageMember) bool { return member.Name == input.Member && member.Replicas != nil })
		key := outlineKeyOf(input, required)
		state := cmp.Or(byKey[key], p.outlines[key])
		if state == nil {
			if stored == nil {
				stored = outlinesOf(p.stored.newest(), p.stored.open(c.revision.Hash))
			}
			state = &outline{required: required}
			if result, found := stored[key]; found {
				state.result = &result
			}
		}
		byMember[input.Member], byKey[key] = state, state
	}
	if p.stored.err != nil {
		return
	}
	c.outlines = byMember
	p.keepOutlines(byKey)
}

// keepOutlines stops and drops all others.
func (p *pass) keepOutlines(byKey map[outlineKey]*outline) {
	for key, state := range p.outlines {
		if byKey[key] == nil {
			state.attempts.reset()
		}
	}
	p.outlines = byKey
}

// outlinesOf skips nil revisions. A later revision takes precedence.
func outlinesOf(revisions ...*plan.Revision) map[outlineKey]plan.ChartOutline {
	byKey := map[outlineKey]plan.ChartOutline{}
	for _, revision := range revisions {
		if revision == nil {
			continue
		}
		for _, input := range revision.OutlineInputs() {
			if result, found := revision.ChartOutlines()[input.Member]; found {
				byKey[outlineKeyOf(input, false)] = result
				if result.Error == "" {
					byKey[outlineKeyOf(input, true)] = result
				}
			}
		}
	}
	return byKey
}

// finishOutlines takes in the renders that have ended. It returns how many still run, and the bytes of all results.
func (p *pass) finishOutlines() (running, size int) {
	for _, state := range p.outlines {
		if task := state.attempts.task; task.finished() {
			if state.attempts.finish(p.now); task.err == nil {
				state.result = &task.value
			}
		}
		if state.attempts.task != nil {
			running++
		} else if state.result != nil {
			size += plan.SizeOf(state.result.Objects) + plan.SizeOf(state.result.CRDs)
		}
	}
	return running, size
}

// startOutline starts a render if one is due, and reports whether it was.
func (p *pass) startOutline(state *outline, input plan.ChartInput) bool {
	if state.result != nil || state.attempts.task != nil || !p.isDue(state.attempts.retryAt(p.timers.SourceRetryBase, p.timers.RetryMax)) {
		return false
	}
	loader, namespace, required := p.loader, p.stack.Namespace, state.required
	state.attempts.task = startTask(p.lifetime, p.notify, func(ctx context.Context) (plan.ChartOutline, error) {
		return loader.renderOutline(ctx, namespace, input, required)
	})
	return true
}
