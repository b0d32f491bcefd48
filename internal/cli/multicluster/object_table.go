package multicluster

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/client-go/util/jsonpath"

	"fedstack.io/fedstack/internal/view/live"
)

// objectTable prints the server's columns, or those that the user has asked for.
type objectTable struct {
	table
	options ObjectOptions
	custom  []customColumn
	// kinds is in the order of their first rows.
	kinds []string
}

type customColumn struct {
	header string
	path   *jsonpath.JSONPath
}

// parseCustomColumns reads a text such as "NAME:.metadata.name,NODE:{.spec.nodeName}".
func parseCustomColumns(spec string) (columns []customColumn, err error) {
	if spec == "" {
		return nil, nil
	}
	for column := range strings.SplitSeq(spec, ",") {
		header, field, _ := strings.Cut(column, ":")
		field = strings.TrimPrefix(strings.TrimSuffix(strings.TrimPrefix(field, "{"), "}"), ".")
		parsed := jsonpath.New(header).AllowMissingKeys(true)
		if field == "" || parsed.Parse("{."+field+"}") != nil {
			return nil, fmt.Errorf("--output custom-columns: %q is not a header and a JSONPath, as in NAME:.metadata.name", column)
		}
		columns = append(columns, customColumn{header: header, path: parsed})
	}
	return columns, nil
}

func (p *objectTable) Print(items []Item[live.Row]) error {
	sortByCluster(items)
	for _, item := range items {
		if kind := item.Value.Object.GetKind(); !slices.Contains(p.kinds, kind) {
			p.kinds = append(p.kinds, kind)
		}
	}
	slices.SortStableFunc(items, func(a, b Item[live.Row]) int {
		return slices.Index(p.kinds, a.Value.Object.GetKind()) - slices.Index(p.kinds, b.Value.Object.GetKind())
	})
	rows, firstWithHeader := make([]tableRow, len(items)), map[string]int{}
	for i, item := range items {
		rows[i] = p.rowOf(item)
		if key := strings.Join(rows[i].header, "\t"); firstWithHeader[key] == 0 {
			firstWithHeader[key] = i + 1
		}
	}
	// Clusters of different versions may have different columns for one kind. Those that agree stand together.
	slices.SortStableFunc(rows, func(a, b tableRow) int {
		return firstWithHeader[strings.Join(a.header, "\t")] - firstWithHeader[strings.Join(b.header, "\t")]
	})
	return p.print(rows)
}

func (*objectTable) Finish([]Failure) error { return nil }

func (r *tableRow) add(header, cell string) {
	r.header, r.cells = append(r.header, strings.ToUpper(header)), append(r.cells, cell)
}

func (p *objectTable) rowOf(item Item[live.Row]) tableRow {
	object := item.Value.Object
	row := tableRow{cluster: item.Cluster, namespace: object.GetNamespace()}
	if p.options.WatchEvents {
		row.add("event", string(item.Value.Change))
	}
	name := object.GetName()
	if p.options.ShowKind || len(p.kinds) > 1 {
		name = qualifiedName(object)
	}
	switch {
	case p.custom != nil:
		row.namespace = ""
		for _, column := range p.custom {
			row.header, row.cells = append(row.header, column.header), append(row.cells, column.cellOf(item.Value))
		}
	case len(item.Value.Columns) == 0:
		row.add("name", name)
		row.add("age", age(object.GetCreationTimestamp().Time))
	}
	for i, column := range item.Value.Columns {
		switch {
		case column.Priority > 0 && p.options.Output != "wide":
		case column.Format == "name":
			row.add(column.Name, name)
		case i >= len(item.Value.Cells) || item.Value.Cells[i] == nil:
			row.add(column.Name, none)
		default:
			row.add(column.Name, fmt.Sprint(item.Value.Cells[i]))
		}
	}
	for _, key := range p.options.LabelColumns {
		row.add(path.Base(key), object.GetLabels()[key])
	}
	if p.options.ShowLabels {
		row.add("labels", labels.FormatLabels(object.GetLabels()))
	}
	return row
}

func (c customColumn) cellOf(row live.Row) string {
	// A path that does not fit one object, such as an index past the end of its list, leaves only that cell empty.
	results, _ := c.path.FindResults(row.Object.Object)
	var values []string
	for _, value := range slices.Concat(results...) {
		values = append(values, fmt.Sprint(value.Interface()))
	}
	return cmp.Or(strings.Join(values, ","), none)
}

func age(since time.Time) string {
	if since.IsZero() {
		return "<unknown>"
	}
	// A cluster's clock may be ahead of this one.
	return duration.HumanDuration(max(time.Since(since), 0))
}
