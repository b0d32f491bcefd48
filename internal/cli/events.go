package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"fedstack.io/fedstack/internal/cli/multicluster"
	"fedstack.io/fedstack/internal/view/live"
)

// hubColumn stands for the hub among the clusters. No joined cluster can have this name.
const hubColumn = "(hub)"

type eventsOptions struct {
	targetFlags
	request   live.EventsRequest
	output    string
	noHeaders bool
}

func newEvents(g *globals) *cobra.Command {
	o := &eventsOptions{targetFlags: targetFlags{globals: g}}
	command := &cobra.Command{
		Use:   "events STACK",
		Short: "List the Events of a stack's objects in all clusters",
		Long: `List the Events of a stack's objects and of what they own, such as ReplicaSets and pods, in all of its
clusters, oldest first. Pods that are gone are recognized by their names.

Without --cluster and --member, the stack's own Events are listed too, under the cluster (hub). The
message of an Event about a Secret is withheld, because it may quote a value.

` + contextsHelp,
		Example: `  # See what has gone wrong anywhere
  fedstackctl events shop -n shop --types Warning

  # Watch one member in one cluster
  fedstackctl events shop -n shop --member web --cluster eu -w`,
		Args:              exactArgs(1),
		ValidArgsFunction: g.completeStackName,
		RunE:              o.run,
	}
	o.addTo(command, "Search all namespaces for the stack's Events, and not just those that the hub names.")
	g.addMemberFlag(command, &o.member, "List only the Events of this member.")
	addOutputFlag(command, &o.output)
	flags := command.Flags()
	flags.StringSliceVar(&o.request.Types, "types", nil, "List only these types, separated by commas: Normal or Warning.")
	flags.BoolVarP(&o.request.Watch, "watch", "w", false, "After listing, print each new Event. JSON is then one Event on each line.")
	flags.BoolVar(&o.noHeaders, "no-headers", false, "Print no header above the table.")
	types := cobra.FixedCompletions([]string{corev1.EventTypeNormal, corev1.EventTypeWarning}, cobra.ShellCompDirectiveNoFileComp)
	cobra.CheckErr(command.RegisterFlagCompletionFunc("types", types))
	return command
}

func (o *eventsOptions) run(command *cobra.Command, args []string) error {
	defer o.renderer.Close()
	for _, wanted := range o.request.Types {
		if !strings.EqualFold(wanted, corev1.EventTypeNormal) && !strings.EqualFold(wanted, corev1.EventTypeWarning) {
			return fmt.Errorf("--types must be Normal or Warning, not %q", wanted)
		}
	}
	if err := checkDocumentFormat(o.output); err != nil {
		return err
	}
	o.stack = args[0]
	found, err := o.resolve(command.Context(), command.ErrOrStderr())
	if err != nil {
		return oneLine(err)
	}
	if len(o.clusters) == 0 && o.member == "" {
		found.clusters = append([]string{hubColumn}, found.clusters...)
	}
	if err := o.requireClusters(found); err != nil {
		return err
	}
	o.request.Scope = found.scope
	layout := multicluster.Layout{Clusters: found.clusters, Namespace: o.namespace(), NoHeaders: o.noHeaders}
	collector := multicluster.Collector[live.Event]{
		Clusters: found.clusters, ErrOut: command.ErrOrStderr(), Follow: o.request.Watch,
		Printer: multicluster.NewEventPrinter(command.OutOrStdout(), layout, o.output, o.request.Watch),
	}
	count, err := readClusters(command.Context(), collector, o.connectWithHub(found.fleet), o.read)
	if err == nil && count == 0 && o.output == "" {
		fmt.Fprintln(command.ErrOrStderr(), "No events found.")
	}
	return err
}

func (o *eventsOptions) connectWithHub(fleet *live.Fleet) func(string) (*live.Cluster, error) {
	return func(name string) (*live.Cluster, error) {
		if name != hubColumn {
			return fleet.Connect(name)
		}
		config, err := o.hubConfig()
		if err != nil {
			return nil, err
		}
		return live.NewCluster(name, config, config.Timeout)
	}
}

func (o *eventsOptions) read(ctx context.Context, cluster *live.Cluster, report live.Reporter[live.Event]) error {
	if cluster.Name == hubColumn {
		return o.request.ReadHub(ctx, cluster, report)
	}
	return o.request.Read(ctx, cluster, report)
}
