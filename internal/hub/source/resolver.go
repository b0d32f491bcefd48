package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/chart/fetch"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/util/timing"
	"fedstack.io/fedstack/scheduler"
)

// errInProgress matches the cause of a wait in which nothing has failed.
var errInProgress = errors.New("is in progress")

const (
	errFetching        inProgress = "it is being loaded"
	errRendering       inProgress = "it is listing the chart's objects"
	errSettling        inProgress = "one of them has just changed"
	errFluxReconciling inProgress = "Flux has yet to act on its latest spec"
)

type inProgress string

func (e inProgress) Error() string { return string(e) }

func (inProgress) Is(target error) bool { return target == errInProgress }

// Resolver keeps the charts and artifacts of one stack up to date. It is not safe for concurrent use.
type Resolver struct {
	loader   *Loader
	timers   *timing.Timers
	lifetime context.Context //nolint:containedctx // Tasks outlast the call that starts them.
	notify   func()
	// once is for a command, which repeats no attempt and waits for no timer.
	once bool
	// started is false until the first call of Resolve has succeeded.
	started bool

	locations map[locationKey]*location
	outlines  map[outlineKey]*outline
	settling  settling
	candidate *candidate
}

// candidate is a compiled stack, which may still lack its outlines.
type candidate struct {
	// inputs identifies what it was compiled from.
	inputs   string
	revision *plan.Revision
	err      error
	// outlines is by member. It is nil until they are needed.
	outlines map[string]*outline
	// settled is true once the revision needs to wait for no other change, and complete once it has its outlines.
	settled, complete bool
}

// NewResolver returns a Resolver whose background work lasts at most as long as ctx. notify is called, from any
// goroutine, when Resolve may give another result.
func (l *Loader) NewResolver(ctx context.Context, timers *timing.Timers, notify func()) *Resolver {
	return &Resolver{loader: l, timers: timers, lifetime: ctx, notify: notify}
}

// Close stops all background work.
func (r *Resolver) Close() {
	for _, l := range r.locations {
		l.attempts.reset()
	}
	for _, state := range r.outlines {
		state.attempts.reset()
	}
}

func (r *Resolver) isFetching() bool {
	for _, l := range r.locations {
		if l.attempts.task != nil {
			return true
		}
	}
	return false
}

// pass is the state of one call of Resolve.
type pass struct {
	*Resolver
	now     time.Time
	stack   *v1alpha1.FederatedStack
	members []*packageMember
	env     Environment
	policy  fetch.Policy
	// policyErr is about an entry of the namespace's annotation that is ignored.
	policyErr error
	stored    *storedRevisions
	recheck   time.Time
}

// Resolve completes what Find has found with the packages that are there now, and starts loading the others. It waits
// for no server but the hub. Call it again when notified, and at Found.Recheck. It returns an error only if the stack's
// revisions cannot be read.
func (r *Resolver) Resolve(ctx context.Context, found Found, env Environment) (Found, error) {
	p := &pass{
		Resolver: r, now: r.timers.Clock.Now(), stack: found.stack, members: found.packages, env: env,
		stored: &storedRevisions{ctx: ctx, store: env.Revisions, stack: client.ObjectKeyFromObject(found.stack)},
	}
	p.policy, p.policyErr = env.Tenant.SourcePolicy(env.AllowedSources)
	p.observeChanges()
	contents, invalid := p.resolveMembers(&found)
	if p.stored.err == nil {
		p.compile(&found, contents, invalid)
	}
	if p.stored.err != nil {
		r.candidate = nil
		return Found{}, fmt.Errorf("reading the stack's revisions: %w", p.stored.err)
	}
	r.started, found.Recheck = true, p.recheck
	return found, nil
}

// resolveMembers returns the content of each member that has one. It records in found why the others wait, and returns
// the first error that no wait will end.
func (p *pass) resolveMembers(found *Found) (contents map[string]*content, invalid error) {
	contents = make(map[string]*content, len(p.members))
	inUse := make(map[locationKey]*location, len(p.members))
	for _, member := range p.members {
		if err := p.checkPolicy(member); err != nil {
			invalid = cmp.Or(invalid, err)
			continue
		}
		key := member.key()
		inUse[key] = cmp.Or(inUse[key], p.locations[key], &location{})
		p.advance(inUse[key], member)
	}
	// Members that share a location must all see the same state of it, so none is read until all have advanced.
	for _, member := range p.members {
		l := inUse[member.key()]
		if l == nil {
			continue
		}
		content, err := p.outcome(l, member)
		switch pending, isPending := errors.AsType[*PendingError](err); {
		case isPending:
			found.recordFailure(pending)
		case err != nil:
			invalid = cmp.Or(invalid, err)
		default:
			contents[member.Name] = content
			found.Warnings = append(found.Warnings, l.warnings(member)...)
		}
	}
	for key, l := range p.locations {
		if inUse[key] == nil {
			l.attempts.reset()
		}
	}
	p.locations = inUse
	return contents, invalid
}

// checkPolicy comes before any pin, so that a source that is no longer allowed gives no further revision.
func (p *pass) checkPolicy(member *packageMember) error {
	if member.location.URL == "" {
		return nil
	}
	err := p.policy.Check(member.location.URL)
	if _, isRefused := errors.AsType[*fetch.RefusedError](err); isRefused {
		return p.refusal(member, err)
	}
	if err != nil {
		return fmt.Errorf("member %s: %w", member.Name, err)
	}
	return nil
}

func (p *pass) refusal(member *packageMember, cause error) error {
	err := fmt.Errorf("member %s: %w: list it in the annotation %s of namespace %s, or in the controller's --allowed-sources",
		member.Name, cause, v1alpha1.AllowedSourcesAnnotation, p.stack.Namespace)
	if p.policyErr != nil {
		return fmt.Errorf("%w (an entry is ignored: %w)", err, p.policyErr)
	}
	return err
}

// compile sets what Found.Compile returns. It compiles only when an input has changed.
func (p *pass) compile(found *Found, contents map[string]*content, invalid error) {
	inputs := fmt.Appendln(nil, p.stack.Generation, found.Version(), invalid)
	for _, member := range p.members {
		if content := contents[member.Name]; content != nil {
			inputs = appendVersions(fmt.Appendln(inputs, member.Name, content.Origin), member.valuesFrom...)
		}
	}
	if hash := text.Hash(inputs); p.candidate == nil || p.candidate.inputs != hash {
		p.candidate = &candidate{inputs: hash, err: invalid}
		if invalid == nil {
			p.candidate.revision, p.candidate.err = found.compileWith(contents)
		}
		if p.candidate.err == nil && found.Err == nil {
			p.keepEmptied(p.candidate, found, contents)
		}
	}
	c := p.candidate
	// A command goes on without the members that are missing.
	mayComplete := found.Err == nil || p.once && !p.isFetching()
	if c.err == nil && !c.complete && mayComplete {
		if waiting := p.complete(c); waiting != nil {
			found.recordFailure(waiting)
		}
	}
	found.resolved = &resolved{inputs: c.inputs, revision: c.revision, err: c.err}
}

// complete says what a candidate still waits for, if anything.
func (p *pass) complete(c *candidate) *PendingError {
	if newest := p.stored.newestHash(); !c.settled && newest != "" && newest != c.revision.Hash {
		if waiting := p.whyUnsettled(); waiting != nil {
			return waiting
		}
		p.settling.since = time.Time{}
	}
	c.settled = true
	return p.addOutlines(c)
}

// isDue reports whether an attempt should start. The zero time stands for a first attempt.
func (p *pass) isDue(moment time.Time) bool {
	return moment.IsZero() || !p.once && !p.waitsUntil(moment)
}

// waitsUntil reports whether a moment is still to come, and if so arranges for a recheck then.
func (p *pass) waitsUntil(moment time.Time) bool {
	if !p.now.Before(moment) {
		return false
	}
	p.recheck = scheduler.Earliest(p.recheck, moment)
	return true
}
