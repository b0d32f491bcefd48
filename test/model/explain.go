package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Story describes how a violation came about. It lists only the edits and writes that concern its objects.
func (h *History) Story(v Violation) string {
	if v.Write.Name == "" {
		return v.String()
	}
	names, stacks := sets.New(v.others...).Insert(v.Write.Name), sets.New(v.stacks...)
	all := h.editsByObject()
	writes := slices.DeleteFunc(h.sortedWrites(), func(w Write) bool {
		return !names.Has(w.Name) || !v.Write.At.IsZero() && w.At.After(v.Write.At)
	})
	if !v.Write.At.IsZero() {
		all = all.until(v.Write.At)
	}
	for _, e := range all {
		if e.Spec.lists(v.Write.Name) || e.Spec.hasHook(v.Write.Name) {
			stacks.Insert(e.Stack)
		}
	}

	type line struct {
		at   time.Time
		text string
	}
	var lines []line
	start := cmp.Or(v.since, explanationStart(all, writes, v.Write))
	// For each stack, the last spec that was printed, and whether the controller is known to have seen it.
	printed, seen := map[Stack]string{}, map[Stack]bool{}
	for _, e := range all {
		general := e.Stack == Stack{} && e.Action != Release && e.Action != Plant && e.Action != Destroy
		text := e.describe(names)
		switch {
		case !stacks.Has(e.Stack) && !general:
		case e.At.Before(start) && (e.Action != Set || len(all.until(start).from(e)) > 1):
			// Before the start, only each stack's last spec matters.
		case e.Action == Set && printed[e.Stack] == text && (seen[e.Stack] || e.Seen.IsZero()):
		default:
			if e.Action == Set || e.Action == Delete {
				printed[e.Stack], seen[e.Stack] = text, !e.Seen.IsZero()
			}
			if !e.Seen.IsZero() {
				text += fmt.Sprintf(" (seen by %s)", e.Seen.Format(timeFormat))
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
	explanation := []string{v.String()}
	for _, l := range lines {
		explanation = append(explanation, l.at.Format(timeFormat)+" "+l.text)
	}
	return strings.Join(explanation, "\n  ")
}

// timeFormat matches the controller's log.
const timeFormat = "15:04:05.000"

// explanationStart returns the time of the spec whose content the object had before the violating write.
func explanationStart(all edits, writes []Write, violating Write) time.Time {
	version := violating.Version
	for _, w := range writes {
		if w.Cluster == violating.Cluster && w.Name == violating.Name && w.Version != 0 && !w.At.Equal(violating.At) {
			version = w.Version
		}
	}
	if specs := all.specsWith(violating.Name, version); len(specs) > 0 {
		return specs[0].At
	}
	return time.Time{}
}

func (w Write) String() string {
	text := fmt.Sprintf("%s: %s %s", w.Cluster, w.Verb, w.Name)
	if w.Verb == Created || w.Verb == Updated {
		text += fmt.Sprint("@", w.Version) + word(w.Token) + word(w.Password)
	}
	var owners []string
	for _, claim := range w.Claims {
		owners = append(owners, " of "+claim.Stack.Name+when(claim.Shared, "shared"))
	}
	return text + strings.Join(owners, ",") + when(w.ByHand, "by hand") + when(w.Late, "late")
}

func (e Edit) String() string { return e.describe(nil) }

// describe shows only the members that are named, or all for nil.
func (e Edit) describe(names sets.Set[string]) string {
	text := string(e.Action) + word(e.Stack.Name) + word(e.Object.Name) + word(e.Cluster)
	if e.Action != Set {
		return text
	}
	s := e.Spec
	text += fmt.Sprint(" in ", s.Clusters) + when(s.Invalid, "invalid") + when(s.Gated, "gated") +
		when(s.AutoRollback, "rollback") + word(s.OnRemoval) + word(s.Protection) + when(s.NeedsCanary, "minClusters") +
		when(s.Strict, "strict") + when(s.Hooks.Name != "", "hooks")
	for _, dependency := range s.Dependencies {
		text += " dependsOn(" + dependency.Stack.Name + word(dependency.Member) + when(dependency.AllClusters, "everywhere") +
			when(dependency.Optional, "optional") + when(dependency.AnyRevision, "any") + ")"
	}
	var members []string
	for _, m := range s.Members {
		if names == nil || names.Has(m.Name) || m.partOf == "" && m.Chart.isNamedIn(names) {
			members = append(members, fmt.Sprint(m.hubName(), "@", m.Version)+m.Chart.describe()+m.Input.describe()+when(m.Broken, "broken")+
				when(len(m.DependsOn) > 0, fmt.Sprint("after", m.DependsOn))+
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
