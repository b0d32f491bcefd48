package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/printers"

	"fedstack.io/fedstack/internal/cli/terminal"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/view/diff"
)

func addSummaryFlag(command *cobra.Command, summary *bool) {
	command.Flags().BoolVar(summary, "summary", false, "Print only one line for each object that would change.")
}

func printDifferences(out io.Writer, format string, summary bool, differences []diff.Difference) error {
	switch {
	case summary && format != "":
		return printStructured(out, format, diff.Summarize(differences))
	case summary:
		return printSummaries(out, diff.Summarize(differences))
	case format != "":
		// No differences must be printed as an empty list, not as null.
		return printStructured(out, format, append([]diff.Difference{}, differences...))
	}
	for _, difference := range differences {
		printDifference(out, terminal.For(out), difference)
	}
	return nil
}

func printDifference(out io.Writer, paint terminal.Painter, d diff.Difference) {
	title := fmt.Sprintf("%s: %s %s", strings.Join(d.Clusters, ", "), actionOf(d.Action), d.Object)
	if d.Obstacle != "" {
		title += ", which " + d.Obstacle
	}
	fmt.Fprintln(out, paint.Bold(text.Line(title)))
	for _, input := range d.Inputs {
		fmt.Fprintln(out, paint.Faint("# "+text.Line(input)))
	}
	for line := range strings.Lines(d.Diff) {
		fmt.Fprintln(out, paint.DiffLine(strings.TrimSuffix(line, "\n")))
	}
	fmt.Fprintln(out)
}

func actionOf(action string) string { return cmp.Or(action, "leave") }

// printSummaries has no header, so that each line is an object. It names the stacks only if there are several.
func printSummaries(out io.Writer, summaries []diff.Summary) error {
	table := printers.GetNewTabWriter(out)
	for _, summary := range summaries {
		var actions, places []string
		for _, change := range summary.Changes {
			place := "in " + text.List(change.Clusters)
			if len(summary.Changes) > 1 {
				place = actionOf(change.Action) + " " + place
			}
			if change.Obstacle != "" {
				place += ", where it " + change.Obstacle
			}
			actions, places = append(actions, actionOf(change.Action)), append(places, place)
		}
		cells := []string{strings.Join(slices.Compact(slices.Sorted(slices.Values(actions))), ","), summary.Object, strings.Join(places, "; ")}
		if summaries[0].Stack != summaries[len(summaries)-1].Stack {
			cells = slices.Insert(cells, 0, summary.Stack)
		}
		printRow(table, cells...)
	}
	return table.Flush()
}
