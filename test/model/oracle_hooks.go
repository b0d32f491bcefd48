package model

import (
	"slices"
	"strings"
	"time"
)

// checkHook checks a write to a hook.
func (o *oracle) checkHook(write Write, before *objectHistory) *Violation {
	specs := o.where(func(e Edit) bool { return !e.Spec.Invalid && e.Spec.hasHook(write.Name) })
	switch {
	case len(specs) == 0:
		return violation(NotInSpec, "is a hook that no valid spec has")
	case write.Verb != Created || write.Late:
		return nil
	}
	stack, since := specs[0].Stack, o.from(specs[0])
	if found := o.checkSuspension(write, stack); found != nil {
		return found
	}
	// A cluster that the stack has left, or has been cut off from, may start anew.
	stayed := since.all(func(e Edit) bool { return e.Spec.places(write.Cluster) && e.Spec.hasHook(write.Name) }) && !o.unjoined(write.Cluster)
	_, rolledBack := o.rollbackSince(specs[0])
	withVersion := specs.where(func(e Edit) bool { return e.Spec.groupOfHook(write.Name).highestVersion() == write.Version })
	// A chart's version stands for all that it renders, so a second spec with that version changes none of its objects.
	group, allowedRuns := specs[0].Spec.groupOfHook(write.Name), len(withVersion)
	if group.isChart && !o.mayRenderAgain(specs[0], write.Cluster) {
		allowedRuns = 1
	} else if group.isChart {
		allowedRuns += len(o.where(func(e Edit) bool { return e.Action == Rerender && e.Stack == stack }))
	}
	runs := len(slices.DeleteFunc(slices.Clone(before.periods), func(p period) bool { return p.version != write.Version }))
	switch {
	case strings.HasPrefix(write.Name, deleteHook):
		if stayed && !rolledBack {
			return violation(HookOutOfTurn, "ran although the stack was not being removed").about(stack)
		}
	case strings.HasPrefix(write.Name, installHook):
		if stayed && !rolledBack && runs > 0 {
			return violation(JobRerun, "ran on install a second time").about(stack)
		}
		if stayed && !rolledBack && group.isChart {
			return o.checkChartIsNew(write, specs[0], group.members[0])
		}
	case !withVersion.any(func(spec Edit) bool { return o.mayReach(spec, write.Cluster) }):
		return violation(Unapproved, "ran at version %d", write.Version).about(stack)
	case stayed && !rolledBack && runs >= allowedRuns:
		return violation(JobRerun, "ran at version %d more often than its group changed", write.Version).about(stack)
	case strings.HasPrefix(write.Name, postHook):
		return unlessExplained(withVersion, func(spec Edit) *Violation { return o.checkPostHook(write, spec) })
	}
	return nil
}

// checkChartIsNew checks that a chart does not install over the object that its member had as a template.
func (o *oracle) checkChartIsNew(write Write, first Edit, member Member) *Violation {
	object := o.objectHistory(write.Cluster, member.Name)
	earlier := o.specsWith(member.Name, object.Version)
	if object.deleted || !object.claimedBy(first.Stack) || !object.changed.Before(first.At) || len(earlier) == 0 || !o.from(earlier[0]).all(func(e Edit) bool {
		return e.Spec.desires(write.Cluster, member.Name)
	}) {
		return nil
	}
	return violation(HookOutOfTurn, "ran on install, although %s was there already", member.Name).about(first.Stack, member.Name)
}

// checkPostHook checks that its group's members have been applied.
func (o *oracle) checkPostHook(write Write, spec Edit) *Violation {
	for _, member := range spec.Spec.groupOfHook(write.Name).members {
		if member.placedIn(write.Cluster) && member.Kind != Deployment && !o.objectHistory(write.Cluster, member.Name).had(member.Version, time.Time{}) {
			return violation(HookOutOfTurn, "ran before %s had version %d", member.Name, member.Version).about(spec.Stack, member.Name)
		}
	}
	return nil
}

// checkPreHook checks that content was preceded by the pre hook of its spec, or of a later one.
func (o *oracle) checkPreHook(write Write, spec Edit) *Violation {
	group := spec.Spec.groupOfObject(write.Name)
	name := preHook + group.hooks
	ran := slices.ContainsFunc(o.objectHistory(write.Cluster, name).periods, func(p period) bool { return p.version >= write.Version })
	if group.hooks == "" || ran {
		return nil
	}
	return violation(HookOutOfTurn, "got version %d before its pre hook had run", write.Version).about(spec.Stack, name)
}
