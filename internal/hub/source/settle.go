package source

import (
	"fmt"
	"time"

	"fedstack.io/fedstack/scheduler"
)

// maxSettles bounds the wait, in multiples of Timers.ValuesSettle, for values that keep changing and for a Flux source
// that does not catch up with an edit or whose new artifact cannot be downloaded.
const maxSettles = 10

// settling follows the changes of a stack and of what its charts read on the hub. One commit often changes several of
// them, and only all of them together are meant to run.
type settling struct {
	inputs string
	// changed is when inputs last changed.
	changed time.Time
	// since is when the series of changes began. It is zero once they have made a revision.
	since time.Time
}

func (p *pass) observeChanges() {
	inputs := fmt.Append(nil, p.stack.Generation, " ")
	for _, member := range p.members {
		if member.valuesFrom != nil {
			inputs = appendVersions(appendVersions(inputs, member.valuesFrom...), member.archive...)
			inputs = fmt.Appendln(inputs, member.flux.generation, member.flux.digest)
		}
	}
	if s := &p.settling; s.inputs != string(inputs) {
		if s.since.IsZero() || p.now.Sub(s.changed) >= p.timers.ValuesSettle {
			s.since = p.now
		}
		s.inputs, s.changed = string(inputs), p.now
	}
}

// whyUnsettled says what a new revision of the stack has to wait for, if anything.
func (p *pass) whyUnsettled() *PendingError {
	limit := maxSettles * p.timers.ValuesSettle
	for _, member := range p.members {
		l := p.locations[member.key()]
		// A Flux source has a new artifact, which may belong with the other changes.
		outdated := member.location.SourceRef != nil && member.unavailable == nil && !l.isCurrent(member)
		switch {
		case outdated && l.attempts.task != nil && l.attempts.err == nil:
			return member.waitsFor(errFetching)
		case p.once || member.valuesFrom == nil:
		case outdated && p.waitsUntil(l.inputsChanged.Add(limit)):
			return member.waitsFor(l.attempts.err)
		case member.flux.reconciling && p.waitsUntil(p.settling.since.Add(limit)):
			return member.waitsFor(errFluxReconciling)
		case p.waitsUntil(scheduler.Earliest(p.settling.changed.Add(p.timers.ValuesSettle), p.settling.since.Add(limit))):
			return &PendingError{Member: member.Name, Source: "its valuesFrom and the stack to settle", Err: errSettling, offHub: true}
		}
	}
	return nil
}
