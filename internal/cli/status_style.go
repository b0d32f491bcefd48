package cli

import (
	"fmt"
	"io"
	"strings"

	"fedstack.io/fedstack/internal/cli/terminal"
	"fedstack.io/fedstack/internal/util/text"
)

// statusStyle says how a status is printed for people.
type statusStyle struct {
	terminal.Painter
	// all turns folding off.
	all bool
}

// names joins names, and unless all is set counts those after the first few.
func (s statusStyle) names(names []string) string {
	if !s.all {
		return text.Line(text.List(names))
	}
	safe := make([]string, len(names))
	for i, name := range names {
		safe[i] = text.Line(name)
	}
	return strings.Join(safe, ", ")
}

// shown returns how many out of a number of entries to print.
func (s statusStyle) shown(count, limit int) int {
	if s.all {
		return count
	}
	return min(count, limit)
}

// printFolded says how many entries were left out, if any were.
func (s statusStyle) printFolded(out io.Writer, indent string, count int, noun string) {
	if count > 0 {
		fmt.Fprintln(out, indent+s.Faint("… and "+text.Count(count, "more "+noun)+" (see --all)"))
	}
}
