package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cli/terminal"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/view/stackstatus"
)

const (
	// maxTreeDepth keeps a long chain of dependencies on the screen. Deeper members start a new tree.
	maxTreeDepth = 12
	// stateWidth fits the longest state.
	stateWidth = len(v1alpha1.StateProgressing)
)

// printReport prints a summary of the stack, and then a tree of members for each group of clusters.
func printReport(out io.Writer, style statusStyle, report stackstatus.Report) {
	readiness := style.State(v1alpha1.StateReady, "ready")
	if !report.Ready {
		readiness = style.State(v1alpha1.State(report.Reason), "not ready ("+text.Line(report.Reason)+")")
	}
	fmt.Fprintf(out, "Stack %s/%s is %s: revision %d, %s clusters\n",
		report.Namespace, report.Name, readiness, report.Revision, text.Line(cmp.Or(report.ReadyClusters, "no")))
	if report.Message != "" {
		fmt.Fprintln(out, text.Line(report.Message))
	}
	for _, entry := range report.Warnings {
		fmt.Fprintln(out, style.Bold("Warning:"), formatWarning(entry))
	}
	groups, folded := report.Groups, []stackstatus.Group(nil)
	if !style.all {
		groups, folded = foldGroups(groups)
	}
	for _, group := range slices.Concat(folded, groups) {
		fmt.Fprintln(out)
		printGroup(out, style, group)
	}
}

func printGroup(out io.Writer, style statusStyle, group stackstatus.Group) {
	title := style.Bold(style.names(group.Clusters)) + "  " + style.State(group.State, text.Line(string(group.State)))
	if group.Revision > 0 {
		title += style.Faint(fmt.Sprintf("  revision %d", group.Revision))
	}
	if len(group.Causes) == 0 && group.Message != "" {
		title += "  " + text.Line(group.Message)
	}
	fmt.Fprintln(out, title)

	members, counts := group.Members, ""
	if !style.all {
		members, counts = foldMembers(members)
	}
	rows := treeRows(members)
	width := 0
	for _, row := range rows {
		width = max(width, utf8.RuneCountInString(row.label))
	}
	for _, row := range rows {
		fmt.Fprintf(out, "%-*s  %s\n", width, row.label, row.detail(style.Painter))
	}
	if counts != "" {
		fmt.Fprintln(out, style.Faint(text.Line(counts)))
	}
	printValues(out, style, group.Members)
	for _, cause := range group.Causes {
		fmt.Fprintln(out, style.Bold("Root cause:"), formatCause(cause))
		if cause.Remedy != "" {
			fmt.Fprintln(out, style.Bold("Remedy:"), text.Line(cause.Remedy))
		}
	}
}

func printValues(out io.Writer, style statusStyle, members []stackstatus.Member) {
	var lines []string
	for _, member := range members {
		for _, value := range member.Values() {
			lines = append(lines, member.Name+": "+value)
		}
	}
	shown := style.shown(len(lines), maxMembersShown)
	for _, line := range lines[:shown] {
		fmt.Fprintln(out, text.Line(line))
	}
	style.printFolded(out, "", len(lines)-shown, "value")
}

// formatCause returns a line such as "stack infra/platform → issuer in eu: <message>".
func formatCause(cause stackstatus.Cause) string {
	location := strings.Join(cause.Path, " → ")
	if cause.Cluster != "" {
		location += " in " + cause.Cluster
	}
	if location == "" {
		return text.Line(cause.Message)
	}
	return text.Line(location + ": " + cause.Message)
}

// treeRow is one line of a tree of members.
type treeRow struct {
	member stackstatus.Member
	// label is the member's name with the lines that lead to it.
	label string
	// repeated is true if the member has a row further up.
	repeated bool
}

func (r treeRow) detail(paint terminal.Painter) string {
	state := text.Line(string(r.member.State))
	switch {
	case r.repeated:
		return paint.Faint("(see above)")
	case r.member.Message == "":
		return paint.State(r.member.State, state)
	default:
		return paint.State(r.member.State, fmt.Sprintf("%-*s", stateWidth, state)) + "  " + text.Line(r.member.Message)
	}
}

// treeRows lays out members as a tree. The roots are those that nothing depends on, and a member's children are its dependencies.
func treeRows(members []stackstatus.Member) []treeRow {
	builder := treeBuilder{members: map[string]stackstatus.Member{}, shown: sets.New[string]()}
	hasDependents := sets.New[string]()
	for _, member := range members {
		builder.members[member.Name] = member
		hasDependents.Insert(member.After...)
	}
	var roots []string
	for _, member := range members {
		if !hasDependents.Has(member.Name) {
			roots = append(roots, member.Name)
		}
	}
	builder.addLevel(roots, "", 1)
	// What remains is deeper than maxTreeDepth, or on a cycle.
	for _, member := range slices.Backward(members) {
		if !builder.shown.Has(member.Name) {
			builder.addLevel([]string{member.Name}, "", 1)
		}
	}
	return builder.rows
}

type treeBuilder struct {
	members map[string]stackstatus.Member
	shown   sets.Set[string]
	rows    []treeRow
}

// addLevel adds a row for each of some siblings, followed by the rows of its dependencies.
func (b *treeBuilder) addLevel(names []string, indent string, depth int) {
	// Repeating a member that is ready would only bury those that are not.
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return b.shown.Has(name) && b.members[name].State == v1alpha1.StateReady
	})
	repeated := b.shown.Intersection(sets.New(names...))
	b.shown.Insert(names...)
	for i, name := range names {
		branch, childIndent := "├─ ", "│  "
		if i == len(names)-1 {
			branch, childIndent = "└─ ", "   "
		}
		b.rows = append(b.rows, treeRow{member: b.members[name], label: indent + branch + text.Line(name), repeated: repeated.Has(name)})
		if !repeated.Has(name) && depth < maxTreeDepth {
			b.addLevel(b.members[name].After, indent+childIndent, depth+1)
		}
	}
}
