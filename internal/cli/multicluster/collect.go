package multicluster

import (
	"fmt"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"fedstack.io/fedstack/internal/cli/terminal"
	"fedstack.io/fedstack/internal/view/live"
)

const (
	// gatherTime is how long output is held back for other clusters, so that it can be sorted, aligned and folded.
	gatherTime = time.Second
	// changeGatherTime replaces it for what a watch reports later.
	changeGatherTime = 100 * time.Millisecond
	// patience is when a user at a terminal is told which clusters the command still waits for.
	patience = 3 * time.Second
)

// Item is something that was read from a cluster.
type Item[T any] struct {
	Cluster string
	Value   T
}

// Printer prints the items of a command.
type Printer[T any] interface {
	// Print may reorder the items.
	Print(items []Item[T]) error
	// Finish is called once all clusters are done.
	Finish(failures []Failure) error
}

// Collector passes what clusters report to a Printer, and their problems to ErrOut.
type Collector[T any] struct {
	Clusters []string
	Printer  Printer[T]
	ErrOut   io.Writer
	// Follow is true if the clusters are not expected to end. Problems are then printed as they come, and not last.
	Follow bool
	// Unsorted prints each item at once.
	Unsorted bool
}

// Collect returns when the updates end, or when the Printer fails.
func (c Collector[T]) Collect(updates <-chan live.Update[T]) (*Outcome, error) {
	outcome, waiting := newOutcome(len(c.Clusters)), sets.New(c.Clusters...)
	var pending []Item[T]
	var printItems, printProblems, impatient <-chan time.Time
	if !c.Follow && terminal.IsTerminal(c.ErrOut) {
		impatient = time.After(patience)
	}
	delay := gatherTime
	flush := func() (err error) {
		if len(pending) > 0 {
			err = c.Printer.Print(pending)
		}
		if c.Follow {
			delay = changeGatherTime
		}
		pending, printItems = nil, nil
		return err
	}
	for {
		var err error
		select {
		case update, isOpen := <-updates:
			if !isOpen {
				if err = flush(); err == nil {
					err = c.Printer.Finish(outcome.failures())
				}
				outcome.printNewProblems(c.ErrOut)
				return outcome, err
			}
			if outcome.add(update.Cluster, len(update.Items), update.Note, update.Err) && c.Follow && printProblems == nil {
				printProblems = time.After(gatherTime)
			}
			if update.Done {
				waiting.Delete(update.Cluster)
			}
			for _, value := range update.Items {
				pending = append(pending, Item[T]{Cluster: update.Cluster, Value: value})
			}
			if c.Unsorted {
				err = flush()
			} else if len(pending) > 0 && printItems == nil {
				printItems = time.After(delay)
			}
		case <-printItems:
			err = flush()
		case <-printProblems:
			printProblems = nil
			outcome.printNewProblems(c.ErrOut)
		case <-impatient:
			if !c.Unsorted || outcome.Items == 0 {
				fmt.Fprintln(c.ErrOut, terminal.For(c.ErrOut).Faint("waiting for "+nameClusters(sets.List(waiting))))
			}
		}
		if err != nil {
			return outcome, err
		}
	}
}
