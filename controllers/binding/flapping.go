package binding

import (
	"time"

	"golang.org/x/time/rate"

	"fedstack.io/fedstack/internal/kube/queue"
	"fedstack.io/fedstack/internal/util/timing"
)

// changesInARow is how often a value may change at once, before its changes are spaced out.
const changesInARow = 16

// flapLimiter backs off from values that keep changing. Each change costs writes in every cluster that reads it, and may
// restart pods there.
type flapLimiter struct {
	timers *timing.Timers
	byKey  map[string]*changeRate
}

type changeRate struct {
	*rate.Limiter
	// flapping is true from when a change has been delayed, until the value has calmed down.
	flapping bool
}

func newFlapLimiter(timers *timing.Timers) flapLimiter {
	return flapLimiter{timers: timers, byKey: map[string]*changeRate{}}
}

// admit counts a change and returns zero, or else says how long the change has to wait.
func (l flapLimiter) admit(key string) time.Duration {
	if l.byKey[key] == nil {
		l.byKey[key] = &changeRate{Limiter: rate.NewLimiter(rate.Every(l.timers.FlappingInterval), changesInARow)}
	}
	changes := l.byKey[key]
	if changes.AllowN(l.timers.Clock.Now(), 1) {
		return 0
	}
	changes.flapping = true
	return max(l.timeUntil(changes, 1), time.Millisecond)
}

// timeUntil returns how long it takes until a number of changes are allowed. It is not positive if they are.
func (l flapLimiter) timeUntil(changes *changeRate, allowed float64) time.Duration {
	return time.Duration((allowed - changes.TokensAt(l.timers.Clock.Now())) * float64(l.timers.FlappingInterval))
}

func (l flapLimiter) isFlapping(key string) bool { return l.byKey[key] != nil && l.byKey[key].flapping }

// forgetCalm forgets the values that have stopped changing. It returns when the next that flaps may have, or zero.
func (l flapLimiter) forgetCalm() (recheck time.Duration) {
	for key, changes := range l.byKey {
		if left := l.timeUntil(changes, changesInARow); left <= 0 {
			delete(l.byKey, key)
		} else if changes.flapping {
			recheck = queue.Sooner(recheck, left)
		}
	}
	return recheck
}
