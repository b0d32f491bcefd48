package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/cli-runtime/pkg/printers"

	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/view/fleet"
	"fedstack.io/fedstack/internal/view/mirror"
	"fedstack.io/fedstack/internal/view/stackstatus"
)

// These keep the status of a large fleet to a few screens.
const (
	maxProblemsShown = 10
	maxDetailsShown  = 3
	maxStacksShown   = 20
)

// fleetStatus is a report, with a phrase that says what it covers.
type fleetStatus struct {
	fleet.Report
	scope, adviceIfEmpty string
}

func (o *statusOptions) showFleet(ctx context.Context, out io.Writer) error {
	hub, _, err := o.hub()
	if err != nil {
		return err
	}
	namespace, scope, advice := o.listedNamespace(o.allNamespaces), "on the hub", "Make one with fedstackctl create."
	if namespace != "" {
		scope, advice = "in namespace "+namespace, "Look in all namespaces with -A, or make one with fedstackctl create."
	}
	var inCluster func(string) bool
	if o.cluster != "" {
		inCluster = func(name string) bool { return name == o.cluster }
		scope, advice = scope+" for cluster "+o.cluster, "Check its name with fedstackctl clusters."
	}
	printStatus := newStatusPrinter(o, out, printFleet)
	show := func(stacks fleet.Stacks) error {
		getStack := func(key types.NamespacedName) (stackstatus.Stack, error) {
			if namespace == "" || key.Namespace == namespace {
				return stacks.Get(key)
			}
			return getWithBindings(ctx, hub, key)
		}
		return printStatus(fleetStatus{Report: fleet.NewReport(stacks.Sorted(), inCluster, getStack), scope: scope, adviceIfEmpty: advice})
	}
	if o.watch {
		return watchFleet(ctx, mirror.New(hub, mirror.Options{Namespace: namespace}), show)
	}
	stacks, err := mirror.List(ctx, hub, namespace)
	if err != nil {
		return err
	}
	return show(stacks)
}

// watchFleet calls show whenever the stacks may have changed, until the hub or the output fails.
func watchFleet(ctx context.Context, hub *mirror.Mirror, show func(fleet.Stacks) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go hub.Run(ctx)
	for range hub.Changes(ctx, resyncInterval) {
		snapshot := hub.Snapshot()
		if err := cmp.Or(snapshot.Err, outputError(ctx)); err != nil {
			return err
		}
		if snapshot.Stacks == nil {
			continue
		}
		if err := show(snapshot.Stacks); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func printFleet(out io.Writer, style statusStyle, status fleetStatus) {
	scope := text.Line(status.scope)
	if len(status.Stacks) == 0 {
		fmt.Fprintf(out, "There are no stacks %s. %s\n", scope, status.adviceIfEmpty)
		return
	}
	unready := slices.DeleteFunc(slices.Clone(status.Stacks), func(stack fleet.Stack) bool { return stack.Severity == fleet.SeverityNone })
	clusters := sets.New[string]()
	for _, stack := range status.Stacks {
		for _, placement := range stack.Clusters {
			clusters.Insert(placement.Name)
		}
	}
	fmt.Fprintf(out, "%s %s, in %s: %d ready, %s\n", text.Count(len(status.Stacks), "stack"), scope, text.Count(clusters.Len(), "cluster"),
		len(status.Stacks)-len(unready), text.Count(len(status.Problems), "problem"))

	shown := style.shown(len(status.Problems), maxProblemsShown)
	for _, problem := range status.Problems[:shown] {
		fmt.Fprintln(out)
		printProblem(out, style, problem)
	}
	style.printFolded(out, "\n", len(status.Problems)-shown, "problem")
	if style.all {
		printStackTable(out, style, status.Stacks)
	} else {
		printStackTable(out, style, unready)
	}
}

func printProblem(out io.Writer, style statusStyle, problem fleet.Problem) {
	fmt.Fprintln(out, style.Severity(problem.Severity, text.Line(problem.Reason))+"  "+style.Bold(describeLocations(style, problem.Sources)))
	shown := style.shown(len(problem.Messages), maxDetailsShown)
	for _, message := range problem.Messages[:shown] {
		prefix := ""
		if len(problem.Messages) > 1 {
			prefix = style.names(message.Clusters) + ": "
		}
		fmt.Fprintln(out, "  "+prefix+text.Line(message.Text))
	}
	style.printFolded(out, "  ", len(problem.Messages)-shown, "message")
	if len(problem.Blocked) > 0 {
		fmt.Fprintln(out, "  Blocks:", describeLocations(style, problem.Blocked))
	}
	if remedy := problem.Remedy.String(); remedy != "" {
		fmt.Fprintln(out, "  Remedy:", text.Line(remedy))
	}
}

// describeLocations returns a text such as "shop/db → primary, shop/web → 3 members in eu, us".
func describeLocations(style statusStyle, locations []fleet.Location) string {
	var names []string
	members, clusters := map[string][]string{}, sets.New[string]()
	for _, location := range locations {
		stack := location.Namespace + "/" + location.Stack
		if members[stack] == nil {
			names = append(names, stack)
		}
		members[stack] = slices.Compact(append(members[stack], location.Member))
		clusters.Insert(location.Clusters...)
	}
	for i, stack := range names {
		switch own := members[stack]; {
		case len(own) > 1 && !style.all:
			names[i] += " → " + text.Count(len(own), "member")
		case len(own) > 1:
			names[i] += " → (" + strings.Join(own, ", ") + ")"
		case own[0] != "":
			names[i] += " → " + own[0]
		}
	}
	description := style.names(names)
	if clusters.Len() > 0 {
		description += " in " + style.names(sets.List(clusters))
	}
	return description
}

func printStackTable(out io.Writer, style statusStyle, stacks []fleet.Stack) {
	if len(stacks) == 0 {
		return
	}
	fmt.Fprintln(out)
	table := printers.GetNewTabWriter(out)
	printRow(table, "NAMESPACE", "NAME", "STATE", "CLUSTERS", "REVISION", "WARNINGS")
	shown := style.shown(len(stacks), maxStacksShown)
	for _, stack := range stacks[:shown] {
		printRow(table, stack.Namespace, stack.Name, stack.Reason, cmp.Or(stack.ReadyClusters, "-"), strconv.FormatInt(stack.Revision, 10), strconv.Itoa(stack.Warnings))
	}
	_ = table.Flush() // Execute reports a failed write.
	style.printFolded(out, "", len(stacks)-shown, "stack")
}
