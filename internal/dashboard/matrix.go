package dashboard

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"fedstack.io/fedstack/internal/view/fleet"
)

// maxColumns is how many columns one page of the matrix has. A fleet with more clusters is folded.
const maxColumns = 12

// matrix has stacks as rows and clusters as columns, both with the most severe first.
type matrix struct {
	Rows    excerpt[matrixRow] `json:"rows"`
	Columns []matrixColumn     `json:"columns"`
	// Clusters counts those of all pages.
	Clusters int `json:"clusters"`
	// Page counts from zero.
	Page  int `json:"page"`
	Pages int `json:"pages"`
}

type matrixRow struct {
	// Stack has no clusters here.
	fleet.Stack
	// Cells has the placement in each column's first cluster, or nil.
	Cells []*fleet.Placement `json:"cells"`
}

// matrixColumn stands for the clusters in which every stack has the same state.
type matrixColumn struct {
	Cluster  string         `json:"cluster"`
	Count    int            `json:"count"`
	Severity fleet.Severity `json:"severity"`
}

func newMatrix(stacks []fleet.Stack, fold bool, page int) matrix {
	shown := stacks[:min(len(stacks), maxRows)]
	cells := map[string][]*fleet.Placement{}
	for row, stack := range shown {
		for i, placement := range stack.Clusters {
			if cells[placement.Name] == nil {
				cells[placement.Name] = make([]*fleet.Placement, len(shown))
			}
			cells[placement.Name][row] = &stack.Clusters[i]
		}
	}
	columns := columnsOf(cells, fold && len(cells) > maxColumns)
	m := matrix{Clusters: len(cells), Pages: max(1, (len(columns)+maxColumns-1)/maxColumns)}
	m.Page = max(0, min(page, m.Pages-1))
	m.Columns = firstOf(columns[m.Page*maxColumns:], maxColumns).Items

	rows := make([]matrixRow, len(stacks))
	for i, stack := range shown {
		stack.Clusters = nil
		rows[i] = matrixRow{Stack: stack, Cells: []*fleet.Placement{}}
		for _, column := range m.Columns {
			rows[i].Cells = append(rows[i].Cells, cells[column.Cluster][i])
		}
	}
	m.Rows = firstOf(rows, maxRows)
	return m
}

func columnsOf(cells map[string][]*fleet.Placement, fold bool) (columns []matrixColumn) {
	indexByStates := map[string]int{}
	for _, cluster := range slices.Sorted(maps.Keys(cells)) {
		var states strings.Builder
		severity := fleet.SeverityNone
		for _, cell := range cells[cluster] {
			if cell != nil {
				states.WriteString(cmp.Or(string(cell.Cause), string(cell.State)))
				severity = severity.Max(cell.Severity)
			}
			states.WriteByte(',')
		}
		if index, found := indexByStates[states.String()]; found && fold {
			columns[index].Count++
			continue
		}
		indexByStates[states.String()] = len(columns)
		columns = append(columns, matrixColumn{Cluster: cluster, Count: 1, Severity: severity})
	}
	slices.SortStableFunc(columns, func(a, b matrixColumn) int { return cmp.Or(a.Severity.Compare(b.Severity), b.Count-a.Count) })
	return columns
}
