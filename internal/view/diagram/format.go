package diagram

import (
	"fmt"
	"io"
	"strings"
	"unicode"

	"fedstack.io/fedstack/internal/util/text"
)

var (
	dotEdgeAttributes = map[edgeKind]string{
		explicitDependency: "",
		inferredDependency: " [style=dashed, label=inferred]",
		containment:        " [color=gray, arrowhead=none]",
	}
	mermaidLinks = map[edgeKind]string{
		explicitDependency: "-->",
		inferredDependency: "-. inferred .->",
		containment:        "---",
	}

	// Graphviz interprets entities and backslash sequences even in a quoted label.
	dotEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")
)

// WriteDOT writes the diagram in the language of Graphviz.
func (d *Diagram) WriteDOT(out io.Writer) {
	fmt.Fprintln(out, "digraph {\n  rankdir=LR\n  node [shape=box]")
	for i, b := range d.boxes {
		style := ""
		if b.rounded {
			style = ", style=rounded"
		}
		fmt.Fprintf(out, "  n%d [label=\"%s\"%s]\n", i, b.label(dotEscaper.Replace, `\n`), style)
	}
	for _, e := range d.edges {
		attributes := dotEdgeAttributes[e.kind]
		if e.label != "" {
			attributes = ` [label="` + dotEscaper.Replace(text.Line(e.label)) + `"]`
		}
		fmt.Fprintf(out, "  n%d -> n%d%s\n", e.from, e.to, attributes)
	}
	fmt.Fprintln(out, "}")
}

// WriteMermaid writes the diagram as a Mermaid flowchart.
func (d *Diagram) WriteMermaid(out io.Writer) {
	fmt.Fprintln(out, "flowchart LR")
	for i, b := range d.boxes {
		shape := `["` + b.label(escapeMermaid, "<br>") + `"]`
		if b.rounded {
			shape = "(" + shape + ")"
		}
		fmt.Fprintf(out, "  n%d%s\n", i, shape)
	}
	for _, e := range d.edges {
		link := mermaidLinks[e.kind]
		if e.label != "" {
			link += `|"` + escapeMermaid(text.Line(e.label)) + `"|`
		}
		fmt.Fprintf(out, "  n%d %s n%d\n", e.from, link, e.to)
	}
}

func (b box) label(escape func(string) string, lineBreak string) string {
	lines := make([]string, len(b.lines))
	for i, line := range b.lines {
		lines[i] = escape(text.Line(line))
	}
	return strings.Join(lines, lineBreak)
}

// escapeMermaid writes as an entity every character that Mermaid, Markdown or HTML might read as markup.
func escapeMermaid(line string) string {
	var escaped strings.Builder
	for _, r := range line {
		if r > unicode.MaxASCII || unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" -./", r) {
			escaped.WriteRune(r)
		} else {
			fmt.Fprintf(&escaped, "#%d;", r)
		}
	}
	return escaped.String()
}
