package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/cli-runtime/pkg/printers"

	"fedstack.io/fedstack/internal/view/query"
)

type clustersOptions struct {
	*globals
	selector      string
	output        string
	allNamespaces bool
}

func newClusters(g *globals) *cobra.Command {
	o := &clustersOptions{globals: g}
	command := &cobra.Command{
		Use:   "clusters",
		Short: "List the clusters that a namespace may use",
		Long: `List the joined clusters that the stacks of a namespace may be placed in, with their state, Kubernetes
version, agent's version and labels. Those that are not ready come last, with the reason. It needs no
permission in the system namespace.`,
		Example: `  # List the clusters that the namespace "shop" may use
  fedstackctl clusters -n shop

  # See which of them a selector matches
  fedstackctl clusters -n shop -l env=prod`,
		Args: exactArgs(0),
		RunE: o.run,
	}
	command.Flags().StringVarP(&o.selector, "selector", "l", "", "List only the clusters whose labels match, as in env=prod,size!=small.")
	command.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "List every joined cluster. This needs permission to list KubeFedClusters.")
	addOutputFlag(command, &o.output)
	return command
}

func (o *clustersOptions) run(command *cobra.Command, _ []string) error {
	selector, err := labels.Parse(o.selector)
	if err != nil {
		return oneLine(fmt.Errorf("--selector is not valid: %w", err))
	}
	hub, _, err := o.hub()
	if err != nil {
		return err
	}
	clusters, err := o.queryClient(hub).Clusters(command.Context(), o.listedNamespace(o.allNamespaces))
	if err != nil {
		return err
	}
	usable := len(clusters)
	clusters = slices.DeleteFunc(clusters, func(cluster query.Cluster) bool { return !selector.Matches(labels.Set(cluster.Labels)) })
	switch {
	case o.output != "":
		return printStructured(command.OutOrStdout(), o.output, clusters)
	case usable == 0:
		printNote(command.ErrOrStderr(), "there is no cluster to use: join one with fedstackctl join, or ask an administrator which clusters this namespace may use")
	case len(clusters) == 0:
		printNote(command.ErrOrStderr(), "no cluster matches "+selector.String())
	default:
		return printClusters(command.OutOrStdout(), clusters)
	}
	return nil
}

// agentColumn comes after the version of Kubernetes, if any cluster has an agent.
const agentColumn = 3

func agentOf(cluster query.Cluster) string {
	if !cluster.HasAgent {
		return "-"
	}
	return cmp.Or(cluster.AgentVersion, "<pending>")
}

// printClusters puts those that are not ready nearest the prompt.
func printClusters(out io.Writer, clusters []query.Cluster) error {
	isUnready := func(cluster query.Cluster) bool { return cluster.State != query.ClusterReady }
	header := []string{"NAME", "STATE", "VERSION", "LABELS"}
	showsAgents := slices.ContainsFunc(clusters, func(cluster query.Cluster) bool { return cluster.HasAgent })
	if showsAgents {
		header = slices.Insert(header, agentColumn, "AGENT")
	}
	if slices.ContainsFunc(clusters, isUnready) {
		header = append(header, "MESSAGE")
	}
	table := printers.GetNewTabWriter(out)
	printRow(table, header...)
	for _, unready := range []bool{false, true} {
		for _, cluster := range clusters {
			if isUnready(cluster) == unready {
				row := []string{cluster.Name, string(cluster.State), cmp.Or(cluster.Version, "-"), labels.FormatLabels(cluster.Labels), cluster.Message}
				if showsAgents {
					row = slices.Insert(row, agentColumn, agentOf(cluster))
				}
				printRow(table, row[:len(header)]...)
			}
		}
	}
	return table.Flush()
}
