package cli

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/semaphore"

	"fedstack.io/fedstack/internal/cli/multicluster"
	"fedstack.io/fedstack/internal/view/live"
)

type logsOptions struct {
	targetFlags
	request    live.LogsRequest
	print      multicluster.LogPrinter
	follow     bool
	tail       int64
	sinceTime  string
	maxStreams int64
}

func newLogs(g *globals) *cobra.Command {
	o := &logsOptions{targetFlags: targetFlags{globals: g}}
	command := &cobra.Command{
		Use:   "logs STACK",
		Short: "Print the logs of a stack's pods in all clusters",
		Long: `Print the logs of the pods that a stack's objects own, in all of its clusters. Each line starts with its
cluster, pod and container.

Of each pod, the default container is read, along with any that has crashed and an init container that
is still running. While a container waits to be restarted, its log is that of the run that crashed.

Colors are removed, and other control characters are shown as escapes. With --output json, each line is
an object with the exact text.

` + contextsHelp,
		Example: `  # Follow a stack everywhere, also through restarts and rollouts
  fedstackctl logs shop -n shop -f --tail 10

  # See why the containers of one member crashed in one cluster
  fedstackctl logs shop -n shop --member web --cluster eu --previous`,
		Args:              exactArgs(1),
		ValidArgsFunction: g.completeStackName,
		RunE:              o.run,
	}
	o.addTo(command, "Search all namespaces for the stack's pods, and not just those that the hub names.")
	g.addMemberFlag(command, &o.member, "Read only the pods of this member.")
	addOutputFlag(command, &o.print.Format)
	flags := command.Flags()
	flags.StringVarP(&o.request.LabelSelector, "selector", "l", "", "Read only the pods that match this label selector.")
	flags.BoolVarP(&o.follow, "follow", "f", false, "Keep printing new lines, also those of new pods and restarted containers.")
	flags.StringVarP(&o.request.Container, "container", "c", "", "Read only the containers of this name.")
	flags.BoolVar(&o.request.AllContainers, "all-containers", false, "Read all containers, including init containers.")
	flags.BoolVarP(&o.request.Previous, "previous", "p", false, "Read the previous run of the containers that have one.")
	flags.Int64Var(&o.tail, "tail", -1, "Print only this many of each container's last lines. With -1, print all.")
	flags.DurationVar(&o.request.Since, "since", 0, "Print only the lines of this last period, such as 5m.")
	flags.StringVar(&o.sinceTime, "since-time", "", "Print only the lines since this time, in RFC 3339.")
	flags.BoolVar(&o.print.Timestamps, "timestamps", false, "Print the time of each line.")
	flags.BoolVar(&o.print.Prefix, "prefix", true, "Start each line with its cluster, pod and container.")
	flags.Int64Var(&o.maxStreams, "max-log-requests", 1000, "How many containers to follow at once, in all clusters together.")
	return command
}

func (o *logsOptions) run(command *cobra.Command, args []string) error {
	defer o.renderer.Close()
	o.stack, o.print.Out, o.print.Namespace = args[0], command.OutOrStdout(), o.namespace()
	if err := cmp.Or(o.complete(), checkDocumentFormat(o.print.Format), checkLabelSelector(o.request.LabelSelector)); err != nil {
		return oneLine(err)
	}
	found, err := o.resolve(command.Context(), command.ErrOrStderr())
	if err == nil {
		err = o.requireClusters(found)
	}
	if err != nil {
		return oneLine(err)
	}
	o.request.Scope = found.scope
	collector := multicluster.Collector[live.LogLine]{Clusters: found.clusters, Printer: o.print, ErrOut: command.ErrOrStderr(), Follow: o.follow, Unsorted: true}
	count, err := readClusters(command.Context(), collector, found.fleet.Connect, o.request.Read)
	if err == nil && count == 0 && o.print.Format == "" {
		fmt.Fprintln(command.ErrOrStderr(), "No log lines found.")
	}
	return err
}

func (o *logsOptions) complete() (err error) {
	switch {
	case o.request.Container != "" && o.request.AllContainers:
		return errors.New("--container and --all-containers cannot be used together")
	case o.request.Previous && o.follow:
		return errors.New("--previous and --follow cannot be used together: a previous run has ended")
	case o.request.Since != 0 && o.sinceTime != "":
		return errors.New("--since and --since-time cannot be used together")
	case o.request.Since < 0:
		return errors.New("--since must not be negative")
	case o.tail < -1:
		return errors.New("--tail must be -1 or more")
	case o.maxStreams < 1:
		return errors.New("--max-log-requests must be 1 or more")
	}
	if o.tail >= 0 {
		o.request.Tail = &o.tail
	}
	if o.follow {
		o.request.Follow = semaphore.NewWeighted(o.maxStreams)
	}
	if o.sinceTime != "" {
		if o.request.SinceTime, err = time.Parse(time.RFC3339, o.sinceTime); err != nil {
			return fmt.Errorf("--since-time: %q is not a time such as 2026-01-31T15:04:05Z", o.sinceTime)
		}
	}
	return nil
}
