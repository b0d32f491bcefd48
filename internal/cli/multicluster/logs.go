package multicluster

import (
	"io"
	"strings"

	"fedstack.io/fedstack/internal/cli/terminal"
	"fedstack.io/fedstack/internal/view/live"
)

// timestampLayout is the kubelet's, which has a fixed width.
const timestampLayout = "2006-01-02T15:04:05.000000000Z07:00"

// LogPrinter prints lines of logs, each after its cluster, pod and container.
type LogPrinter struct {
	Out io.Writer
	// Namespace is the one that goes without saying.
	Namespace string
	// Format is empty for text.
	Format             string
	Prefix, Timestamps bool
}

type clusterLine struct {
	Cluster string `json:"cluster"`
	live.LogLine
}

// Print implements Printer.
func (p LogPrinter) Print(items []Item[live.LogLine]) error {
	var printed strings.Builder
	paint := terminal.For(p.Out)
	for _, item := range items {
		line := item.Value
		if p.Format != "" {
			if err := writeDocument(&printed, p.Format, clusterLine{Cluster: item.Cluster, LogLine: line}, true); err != nil {
				return err
			}
			continue
		}
		if p.Prefix {
			source := line.Pod + "/" + line.Container
			if line.Namespace != p.Namespace {
				source = line.Namespace + "/" + source
			}
			printed.WriteString(paint.Bold(item.Cluster) + " " + paint.Faint(escapeLine(source)) + " ")
		}
		if p.Timestamps && !line.Time.IsZero() {
			printed.WriteString(line.Time.Format(timestampLayout) + " ")
		}
		printed.WriteString(escapeLine(line.Message) + "\n")
	}
	_, err := io.WriteString(p.Out, printed.String())
	return err
}

// Finish implements Printer.
func (LogPrinter) Finish([]Failure) error { return nil }
