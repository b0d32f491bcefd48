package multicluster

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"fedstack.io/fedstack/internal/view/live"
)

// EventPrinter prints Events, oldest first.
type EventPrinter struct {
	table  table
	format string
	watch  bool
	events []clusterEvent
}

type clusterEvent struct {
	Cluster string `json:"cluster"`
	live.Event
}

// NewEventPrinter prints a table if the format is empty.
func NewEventPrinter(out io.Writer, layout Layout, format string, watch bool) *EventPrinter {
	return &EventPrinter{table: table{Layout: layout, out: out}, format: format, watch: watch, events: []clusterEvent{}}
}

// Print implements Printer.
func (p *EventPrinter) Print(items []Item[live.Event]) error {
	for _, item := range items {
		p.events = append(p.events, clusterEvent{Cluster: item.Cluster, Event: item.Value})
	}
	slices.SortStableFunc(p.events, func(a, b clusterEvent) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Cluster, b.Cluster)) })
	if p.format != "" && !p.watch {
		return nil
	}
	events := p.events
	p.events = nil
	if p.format == "" {
		return p.table.print(eventRows(events))
	}
	for _, event := range events {
		if err := writeDocument(p.table.out, p.format, event, true); err != nil {
			return err
		}
	}
	return nil
}

// Finish implements Printer.
func (p *EventPrinter) Finish(failures []Failure) error {
	if p.format == "" || p.watch {
		return nil
	}
	return writeDocument(p.table.out, p.format, struct {
		Items    []clusterEvent `json:"items"`
		Failures []Failure      `json:"failures,omitempty"`
	}{p.events, failures}, false)
}

func eventRows(events []clusterEvent) []tableRow {
	rows := make([]tableRow, len(events))
	for i, event := range events {
		lastSeen := age(event.Time)
		if event.Count > 1 {
			lastSeen += fmt.Sprintf(" (x%d)", event.Count)
		}
		rows[i] = tableRow{
			cluster: event.Cluster, namespace: event.Object.Namespace,
			header: []string{"LAST SEEN", "TYPE", "REASON", "OBJECT", "MESSAGE"},
			cells:  []string{lastSeen, event.Type, event.Reason, event.Object.Kind + "/" + event.Object.Name, event.Message},
		}
	}
	return rows
}
