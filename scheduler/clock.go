package scheduler

import (
	"slices"
	"time"
)

// clock notes the first moment that a decision is waiting for.
type clock struct{ now, recheck time.Time }

func (c *clock) passed(moment time.Time) bool {
	if !c.now.Before(moment) {
		return true
	}
	c.recheck = Earliest(c.recheck, moment)
	return false
}

// Earliest returns the earlier of two moments, where zero means never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func latest(moments ...time.Time) time.Time { return slices.MaxFunc(moments, time.Time.Compare) }
