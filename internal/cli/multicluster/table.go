package multicluster

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"fedstack.io/fedstack/internal/util/text"
)

// Layout is what the tables of a command have in common.
type Layout struct {
	// Clusters sets the width of the first column, so that a late cluster lines up with the others.
	Clusters []string
	// Namespace is the one that goes without saying. A row in any other adds a column NAMESPACE.
	Namespace string
	NoHeaders bool
}

// tableRow is a row without its cluster and namespace.
type tableRow struct {
	cluster, namespace string
	header, cells      []string
}

// table prints rows in batches, and keeps the widths of the columns from one to the next.
type table struct {
	Layout
	out io.Writer

	hasNamespaces bool
	// widths is by header. A new header is printed whenever the columns change.
	widths     map[string][]int
	lastHeader string
}

func (t *table) print(rows []tableRow) error {
	t.hasNamespaces = t.hasNamespaces || slices.ContainsFunc(rows, func(row tableRow) bool { return row.namespace != "" && row.namespace != t.Namespace })
	for i := range rows {
		row := &rows[i]
		header, cells := []string{"CLUSTER"}, []string{row.cluster}
		if t.hasNamespaces {
			header, cells = append(header, "NAMESPACE"), append(cells, row.namespace)
		}
		row.header, row.cells = sanitize(append(header, row.header...)), sanitize(append(cells, row.cells...))
		t.widen(*row)
	}
	var printed strings.Builder
	for _, row := range rows {
		key := strings.Join(row.header, "\t")
		if key != t.lastHeader && !t.NoHeaders {
			if t.lastHeader != "" {
				printed.WriteString("\n")
			}
			writeCells(&printed, row.header, t.widths[key])
		}
		t.lastHeader = key
		writeCells(&printed, row.cells, t.widths[key])
	}
	_, err := io.WriteString(t.out, printed.String())
	return err
}

func (t *table) widen(row tableRow) {
	key := strings.Join(row.header, "\t")
	if t.widths == nil {
		t.widths = map[string][]int{}
	}
	if t.widths[key] == nil {
		t.widths[key] = make([]int, len(row.header))
		for _, cluster := range t.Clusters {
			t.widths[key][0] = max(t.widths[key][0], len(cluster))
		}
	}
	for i, width := range t.widths[key] {
		if !t.NoHeaders {
			width = max(width, utf8.RuneCountInString(row.header[i]))
		}
		t.widths[key][i] = max(width, utf8.RuneCountInString(row.cells[i]))
	}
}

// sanitize leaves no cell empty, so that a script can count columns.
func sanitize(cells []string) []string {
	for i, cell := range cells {
		if cells[i] = text.Line(cell); cells[i] == "" {
			cells[i] = none
		}
	}
	return cells
}

const none = "<none>"

func writeCells(out *strings.Builder, cells []string, widths []int) {
	last := len(cells) - 1
	for i, cell := range cells[:last] {
		fmt.Fprintf(out, "%-*s   ", widths[i], cell)
	}
	out.WriteString(cells[last] + "\n")
}
