package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cli/terminal"
	"fedstack.io/fedstack/internal/core/status"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/view/stackstatus"
)

const (
	progressBarWidth = 20
	// maxProgressMessages is for each state, and maxProgressLines for each message.
	maxProgressMessages = 3
	maxProgressLines    = 3
)

// waitProgress is what wait shows on a terminal. It comes from the stack's own status, whose size is bounded, so it
// costs no more at 500 clusters than at 50.
type waitProgress struct {
	stack *v1alpha1.FederatedStack
	// rootCause is one that the status does not have, and hubError why the status may be out of date.
	rootCause, hubError string
	ended               bool
}

// lines gives up detail until the whole fits.
func (p waitProgress) lines(paint terminal.Painter, room terminal.Size, elapsed time.Duration) (lines []string) {
	if p.stack == nil {
		return nil
	}
	for _, detail := range [][2]int{{maxProgressMessages, maxProgressLines}, {2, 2}, {1, 2}, {1, 1}, {0, 1}} {
		lines = append([]string{p.headline(paint, room.Width, elapsed)}, p.details(paint, room.Width, detail[0], detail[1])...)
		if len(lines) <= room.Height {
			break
		}
	}
	return lines
}

func (p waitProgress) headline(paint terminal.Painter, width int, elapsed time.Duration) string {
	ready, observed := stackstatus.ReadyCondition(p.stack)
	state, sign := v1alpha1.State(text.Line(ready.Reason)), terminal.Spinner(elapsed)
	switch {
	case p.ended && ready.Status == metav1.ConditionTrue:
		sign = "✓"
	case p.ended:
		sign = "✗"
	}
	start, end := paint.State(state, sign+" "+string(state))+"  "+paint.Bold(p.stack.Name), "  "+paint.Faint(elapsed.Truncate(time.Second).String())
	if !observed {
		return start + end
	}
	reported := p.stack.Status
	start += fmt.Sprintf("  %s ready", text.Line(reported.ReadyClusters))
	revision := fmt.Sprintf("  revision %d", reported.Revision)
	if reported.Rollout != nil && reported.Rollout.Stage != "" {
		revision += ", stage " + text.Line(reported.Rollout.Stage)
	}
	filled := int(reported.Summary.Ready) * progressBarWidth / max(int(reported.Summary.Total), int(reported.Summary.Ready), 1)
	bar := " " + paint.State(v1alpha1.StateReady, strings.Repeat("█", filled)) + paint.Faint(strings.Repeat("░", progressBarWidth-filled))
	for _, line := range []string{start + bar + revision + end, start + revision + end} {
		if terminal.Width(line) <= width {
			return line
		}
	}
	return start + end
}

func (p waitProgress) details(paint terminal.Painter, width, maxMessages, maxLines int) (lines []string) {
	addText := func(indent, message string) {
		for _, line := range terminal.Wrap(text.Line(message), width-len(indent), maxLines) {
			lines = append(lines, indent+line)
		}
	}
	addText("  ", p.hubError)
	ready, observed := stackstatus.ReadyCondition(p.stack)
	reported := p.stack.Status
	// Otherwise the message only sums up the lines below.
	if !observed || maxMessages == 0 || !slices.Contains(status.StatesByUrgency, v1alpha1.State(ready.Reason)) {
		addText("  ", ready.Message)
	}
	if !observed {
		return lines
	}
	counts, stateWidth, countWidth := reported.Summary.ByState(), 0, len(fmt.Sprint(reported.Summary.Total))
	for state, count := range counts {
		if *count > 0 {
			stateWidth = max(stateWidth, len(state))
		}
	}
	// A short terminal loses the last lines.
	for _, state := range status.StatesByUrgency {
		count := int(*counts[state])
		if count == 0 {
			continue
		}
		names, groups := groupByMessage(reported.Clusters, state)
		start := fmt.Sprintf("  %s  %*d  ", paint.State(state, fmt.Sprintf("%-*s", stateWidth, state)), countWidth, count)
		lines = append(lines, strings.TrimRight(start+fitNames(names, count, width-terminal.Width(start)), " "))
		for _, group := range groups[:min(len(groups), maxMessages)] {
			if len(group.clusters) < len(names) {
				group.message = text.List(group.clusters) + ": " + group.message
			}
			addText("      ", group.message)
		}
		if others := len(groups) - maxMessages; others > 0 && maxMessages > 1 {
			lines = append(lines, "      "+paint.Faint("and "+text.Count(others, "other message")))
		}
	}
	addText("  ", p.rootCause)
	return lines
}

// messageGroup is the clusters in one state that have the same message.
type messageGroup struct {
	message  string
	clusters []string
}

// groupByMessage returns the listed clusters that are in a state, and their messages with the most common first.
func groupByMessage(clusters []v1alpha1.ClusterStatus, state v1alpha1.State) (names []string, groups []messageGroup) {
	for _, cluster := range clusters {
		if cluster.State != state {
			continue
		}
		names = append(names, text.Line(cluster.Name))
		if cluster.Message == "" {
			continue
		}
		index := slices.IndexFunc(groups, func(group messageGroup) bool { return group.message == cluster.Message })
		if index < 0 {
			index, groups = len(groups), append(groups, messageGroup{message: cluster.Message})
		}
		groups[index].clusters = append(groups[index].clusters, cluster.Name)
	}
	slices.SortStableFunc(groups, func(a, b messageGroup) int { return cmp.Compare(len(b.clusters), len(a.clusters)) })
	return names, groups
}

// fitNames lists as many of the known names as fit, and counts the rest of a total.
func fitNames(names []string, total, width int) string {
	for shown := len(names); shown > 0; shown-- {
		list := strings.Join(names[:shown], ", ")
		if shown < total {
			list += fmt.Sprintf(" and %d more", total-shown)
		}
		if len(list) <= width {
			return list
		}
	}
	return ""
}
