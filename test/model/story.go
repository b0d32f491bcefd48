package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Story tells how a violation came about, with only the edits and writes that bear on its objects.
func (h *History) Story(v Violation) string {
	if v.Write.Name == "" {
		return v.String()
	}
	names, stacks := sets.New(v.others...).Insert(v.Write.Name), sets.New(v.stacks...)
	all := edits(h.Edits)
	writes := slices.DeleteFunc(h.sortedWrites(), func(w Write) bool {
		return !names.Has(w.Name) || !v.Write.At.IsZero() && w.At.After(v.Write.At)
	})
	if !v.Write.At.IsZero() {
		all = all.until(v.Write.At)
	}
	for _, e := range all {
		if e.Spec.lists(v.Write.Name) {
			stacks.Insert(e.Stack)
		}
	}

	type line struct {
		at   time.Time
		text string
	}
	var lines []line
	// told has each stack's last spec as it was shown, and whether the controller is known to have seen it.
	start, told, seen := cmp.Or(v.since, storyStart(all, writes, v.Write)), map[Stack]string{}, map[Stack]bool{}
	for _, e := range all {
		general := e.Stack == Stack{} && e.Action != Release && e.Action != Plant && e.Action != Destroy
		text := e.describe(names)
		switch {
		case !stacks.Has(e.Stack) && !general:
		case e.At.Before(start) && (e.Action != Set || len(all.until(start).from(e)) > 1):
			// Of the time before, only each stack's last spec matters.
		case e.Action == Set && told[e.Stack] == text && (seen[e.Stack] || e.Seen.IsZero()):
		default:
			if e.Action == Set || e.Action == Delete {
				told[e.Stack], seen[e.Stack] = text, !e.Seen.IsZero()
			}
			if !e.Seen.IsZero() {
				text += fmt.Sprintf(" (seen by %s)", e.Seen.Format(clock))
			}
			lines = append(lines, line{e.At, text})
		}
	}
	for i, w := range writes {
		overwritten := slices.ContainsFunc(writes[i+1:], func(later Write) bool {
			return later.Cluster == w.Cluster && later.Name == w.Name && later.At.Before(start)
		})
		if !overwritten {
			lines = append(lines, line{w.At, "    " + w.String()})
		}
	}
	slices.SortStableFunc(lines, func(a, b line) int { return a.at.Compare(b.at) })
	story := []string{v.String()}
	for _, l := range lines {
		story = append(story, l.at.Format(clock)+" "+l.text)
	}
	return strings.Join(story, "\n  ")
}

// clock is as in the controller's log.
const clock = "15:04:05.000"

// storyStart is when the content was asked for that the object had before the write at fault.
func storyStart(all edits, writes []Write, fault Write) time.Time {
	version := fault.Version
	for _, w := range writes {
		if w.Cluster == fault.Cluster && w.Name == fault.Name && w.Version != 0 && !w.At.Equal(fault.At) {
			version = w.Version
		}
	}
	if specs := all.giving(fault.Name, version); len(specs) > 0 {
		return specs[0].At
	}
	return time.Time{}
}

func (w Write) String() string {
	text := fmt.Sprintf("%s: %s %s", w.Cluster, w.Verb, w.Name)
	if w.Verb == Created || w.Verb == Updated {
		text += fmt.Sprint("@", w.Version)
	}
	var holders []string
	for _, claim := range w.Claims {
		holders = append(holders, " of "+claim.Stack.Name+when(claim.Shared, "shared"))
	}
	return text + strings.Join(holders, ",") + when(w.ByHand, "by hand") + when(w.Late, "late")
}

func (e Edit) String() string { return e.describe(nil) }

// describe shows only the members that are named, or all for nil.
func (e Edit) describe(names sets.Set[string]) string {
	text := string(e.Action) + word(e.Stack.Name) + word(e.Object.Name) + word(e.Cluster)
	if e.Action != Set {
		return text
	}
	s := e.Spec
	text += fmt.Sprint(" in ", s.Clusters) + when(s.Invalid, "invalid") + when(s.Gated, "gated") + when(s.AutoRollback, "rollback") + word(s.OnRemoval) + word(s.Protection)
	for _, need := range s.Needs {
		text += " needs(" + need.Stack.Name + word(need.Member) + when(need.AllClusters, "everywhere") + when(need.Optional, "optional") + when(need.AnyRevision, "any") + ")"
	}
	var members []string
	for _, m := range s.Members {
		if names == nil || names.Has(m.Name) {
			members = append(members, fmt.Sprint(m.Name, "@", m.Version)+when(m.Broken, "broken")+when(len(m.DependsOn) > 0, fmt.Sprint("after", m.DependsOn))+
				word(m.OnRemoval)+word(m.Ownership)+when(m.Recreate, "recreate")+when(m.Replicas > 0, fmt.Sprint("x", m.Replicas)))
		}
	}
	return text + " {" + strings.Join(members, ", ") + "}"
}

func word[S ~string](text S) string { return when(text != "", string(text)) }

func when(condition bool, text string) string {
	if condition {
		return " " + text
	}
	return ""
}
