package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/chart/fetch"
	"fedstack.io/fedstack/internal/core/bindings"
	"fedstack.io/fedstack/internal/core/plan"
)

const (
	defaultInterval = 10 * time.Minute
	// intervalJitter spreads the lookups of stacks that were created, or resumed by a restart, together.
	intervalJitter = 0.1
	// editMaxAge is how old another stack's lookup may be after an edit, which often follows a push at once.
	editMaxAge = 2 * time.Second
	// maxRetryWithoutPin bounds the backoff while a stack waits for the fetch.
	maxRetryWithoutPin = time.Minute
)

// Reasons of the warnings about a package whose pin stands in for its source.
const (
	ReasonSourceUnavailable = "SourceUnavailable"
	ReasonVersionWithdrawn  = "VersionWithdrawn"
)

// locationKey identifies what the members that share a package have in common.
type locationKey struct {
	isChart, insecure                     bool
	url, name, version, path, secret, hub string
}

func (m *packageMember) key() locationKey {
	from := m.location
	key := locationKey{isChart: m.Chart != nil, insecure: from.Insecure, url: from.URL, version: from.Version, path: from.Path}
	switch {
	case m.archive != nil:
		// An archive that has changed is another location, so its earlier content never stands in for it.
		key.hub = string(appendVersions(fmt.Append(nil, *m.Chart.Archive), m.archive...))
	case from.SourceRef != nil:
		key.hub = m.describe()
	case m.Chart != nil:
		key.name = m.Chart.Name
	}
	if from.SecretRef != nil {
		key.secret = from.SecretRef.Name
	}
	return key
}

// location is the state of one chart or artifact of a stack.
type location struct {
	// content is the last that was loaded, or else the pin. It is nil while there is neither.
	content *content
	// withdrawn is set while content is a pin, and the highest version that the source still has is this lower one.
	withdrawn string
	// archiveDigest is set for an archive.
	archiveDigest string
	// searched has the hashes of the revisions that were found to have no pin.
	searched []string

	attempts attempts[*content]
	// inputs identifies what the attempts depend on. When it changes, the next one starts at once.
	inputs        string
	inputsChanged time.Time
	// checked is when the source last answered, or zero. The next lookup is due stretch intervals later.
	checked time.Time
	stretch float64
	// resumed is true until the first lookup after a restart.
	resumed bool
	// doubtedUntil is how long content may wait for the running attempt, because it is probably out of date.
	doubtedUntil time.Time
	// inherited has the warnings of the previous process, which hold until an attempt has ended.
	inherited []v1alpha1.Warning
}

// advance takes in a finished attempt, looks for a pin, and starts the attempt that is due.
func (p *pass) advance(l *location, member *packageMember) {
	if member.archive != nil && l.archiveDigest == "" {
		l.archiveDigest = Digest(member.archive)
	}
	if l.archiveMismatch(member) != nil {
		return
	}
	inputs := p.inputsOf(member)
	if l.inputs != inputs {
		// The stack was stalled, and must not look ready before the new content is there.
		if isBadContent(l.attempts.err) {
			l.doubtedUntil = p.now.Add(p.timers.ValuesSettle)
		}
		l.attempts.reset()
		l.inputs, l.inputsChanged, l.checked, l.resumed = inputs, p.now, time.Time{}, false
	}
	if l.content == nil {
		p.adoptPin(l, member)
	}
	if l.attempts.task.finished() {
		p.finish(l, member)
	}
	if p.stored.err != nil || member.unavailable != nil || l.attempts.task != nil {
		return
	}
	if l.isCurrent(member) {
		l.attempts.reset()
		l.inherited = nil
		return
	}
	if p.isDue(p.nextAttempt(l, member)) {
		request := loadRequest{namespace: p.stack.Namespace, member: member, policy: p.policy, confined: !p.env.Tenant.ClusterAccess, maxAge: editMaxAge, known: l.content}
		if !l.checked.IsZero() {
			request.maxAge = p.interval(member) / 2
		}
		l.attempts.task = startTask(p.lifetime, p.notify, func(ctx context.Context) (*content, error) { return p.loader.load(ctx, request) })
	}
}

func (l *location) archiveMismatch(member *packageMember) *PendingError {
	if archive := member.archiveRef(); archive != nil && archive.Digest != "" && archive.Digest != l.archiveDigest {
		return member.waitsFor(fmt.Errorf("the content has another digest, %s", l.archiveDigest))
	}
	return nil
}

func (p *pass) inputsOf(member *packageMember) string {
	tenant := p.env.Tenant
	inputs := fmt.Appendln(nil, tenant.ClusterAccess, tenant.AllowedSources, member.flux.url, member.flux.digest)
	return string(appendVersions(inputs, member.secret))
}

// isCurrent reports whether the hub itself shows that there is nothing to load.
func (l *location) isCurrent(member *packageMember) bool {
	switch {
	case l.content == nil:
		return false
	case member.location.SourceRef != nil:
		return l.content.SourceDigest == member.flux.digest
	}
	return member.archive != nil
}

// adoptPin looks again whenever the history has changed, because a restore may bring the revisions after the stack.
func (p *pass) adoptPin(l *location, member *packageMember) {
	if slices.Equal(l.searched, p.stored.hashes()) {
		return
	}
	pinned, isNewest := p.stored.pin(member)
	if p.stored.err != nil {
		return
	}
	l.searched = p.stored.hashes()
	if pinned == nil || member.archive != nil && pinned.Digest != l.archiveDigest {
		return
	}
	l.content = pinned
	// The previous process may have stalled on something newer than the pin.
	wasFrozen := !p.started && !p.once && bindings.IsFrozen(p.stack)
	if !isNewest || wasFrozen {
		l.doubtedUntil = p.now.Add(p.timers.ValuesSettle)
		return
	}
	if p.started {
		return
	}
	if !p.once {
		l.inherited = inheritedWarnings(p.stack, member.Name)
	}
	if len(l.inherited) == 0 && member.location.URL != "" {
		l.checked, l.stretch, l.resumed = p.now, stretch(), true
	}
}

func inheritedWarnings(stack *v1alpha1.FederatedStack, member string) []v1alpha1.Warning {
	return slices.DeleteFunc(slices.Clone(stack.Status.Warnings), func(entry v1alpha1.Warning) bool {
		return entry.Member != member || entry.Reason != ReasonSourceUnavailable && entry.Reason != ReasonVersionWithdrawn
	})
}

func stretch() float64 { return wait.Jitter(time.Second, intervalJitter).Seconds() }

// finish records the result of an attempt.
func (p *pass) finish(l *location, member *packageMember) {
	// Each is within the renderer's limits, but a stack can have many, and compiles only once it has them all.
	if task := l.attempts.task; task.value != nil && p.sizeBesides(l)+task.value.size > plan.MaxBytes {
		task.value, task.err = nil, &badContentError{message: errStackTooLarge.Error()}
	}
	if loaded := l.attempts.task.value; loaded != nil && loaded != l.content {
		pinned := p.stored.pinAbove(member, loaded)
		if p.stored.err != nil {
			return
		}
		l.content, l.withdrawn = cmp.Or(pinned, loaded), ""
		if pinned != nil {
			l.withdrawn = loaded.Version
		}
	} else if loaded != nil {
		l.withdrawn = ""
	}
	l.attempts.finish(p.now)
	l.checked, l.stretch, l.resumed = p.now, stretch(), false
	l.doubtedUntil, l.inherited = time.Time{}, nil
}

func (p *pass) sizeBesides(l *location) (bytes int) {
	for _, other := range p.locations {
		if other != l && other.content != nil {
			bytes += other.content.size
		}
	}
	return bytes
}

func (p *pass) interval(member *packageMember) time.Duration {
	if member.location.Interval == nil {
		return defaultInterval
	}
	return max(member.location.Interval.Duration, p.timers.MinSourceInterval)
}

// nextAttempt is the zero time for a location that has not been tried with its present inputs.
func (p *pass) nextAttempt(l *location, member *packageMember) time.Time {
	interval := p.interval(member)
	switch {
	case l.checked.IsZero():
		return time.Time{}
	case l.resumed:
		// Otherwise frequent restarts would put a long interval off for ever.
		interval = min(interval, defaultInterval)
	case l.attempts.err == nil, isBadContent(l.attempts.err):
	case l.content == nil || member.location.URL == "":
		return l.attempts.retryAt(p.timers.SourceRetryBase, min(interval, maxRetryWithoutPin))
	default:
		return l.attempts.retryAt(p.timers.SourceRetryBase, interval)
	}
	return l.checked.Add(time.Duration(float64(interval) * l.stretch))
}

// outcome returns the content to compile, or else why there is none.
func (p *pass) outcome(l *location, member *packageMember) (*content, error) {
	if mismatch := l.archiveMismatch(member); mismatch != nil {
		return nil, mismatch
	}
	err := l.attempts.err
	_, isRefused := errors.AsType[*fetch.RefusedError](err)
	_, isInvalid := errors.AsType[*fetch.InvalidError](err)
	switch {
	case isBadContent(err):
		return nil, fmt.Errorf("member %s: %s: %w", member.Name, member.describe(), err)
	case l.content != nil && l.attempts.task != nil && p.waitsUntil(l.doubtedUntil):
		return nil, member.waitsFor(errFetching)
	case l.content != nil:
		return l.content, nil
	case member.unavailable != nil:
		return nil, member.unavailable
	case isRefused && member.location.URL != "":
		return nil, p.refusal(member, err)
	case isInvalid && member.location.URL != "":
		return nil, fmt.Errorf("member %s: %w", member.Name, err)
	}
	return nil, member.waitsFor(cmp.Or[error](err, errFetching))
}

// warnings says why a member that has content may not have what its source should give.
func (l *location) warnings(member *packageMember) []v1alpha1.Warning {
	name := strings.TrimSpace(l.content.Name + " " + cmp.Or(l.content.Version, l.content.Commit))
	warn := func(reason, format string, arguments ...any) []v1alpha1.Warning {
		message := "stays on " + cmp.Or(name, "what it has") + ": " + fmt.Sprintf(format, arguments...)
		return []v1alpha1.Warning{{Reason: reason, Member: member.Name, Message: message}}
	}
	switch {
	case member.unavailable != nil:
		return warn(ReasonSourceUnavailable, "%s: %v", member.unavailable.Source, member.unavailable.Err)
	case member.flux.notReady != nil:
		return warn(ReasonSourceUnavailable, "%s: %v", member.describe(), member.flux.notReady)
	case l.attempts.err != nil && member.location.URL == "":
		return warn(ReasonSourceUnavailable, "%s: %v", member.describe(), l.attempts.err)
	case l.attempts.err != nil:
		return warn(ReasonSourceUnavailable, "%v", l.attempts.err)
	case l.withdrawn != "":
		return warn(ReasonVersionWithdrawn, "the highest match that its source still has is %s; to go back to that, set it as the version", l.withdrawn)
	}
	return l.inherited
}
