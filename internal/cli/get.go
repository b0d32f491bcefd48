package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"fedstack.io/fedstack/internal/cli/multicluster"
	"fedstack.io/fedstack/internal/view/live"
)

type getOptions struct {
	targetFlags
	request        live.GetRequest
	print          multicluster.ObjectOptions
	ignoreNotFound bool
}

func newGet(g *globals) *cobra.Command {
	o := &getOptions{targetFlags: targetFlags{globals: g}}
	command := &cobra.Command{
		Use:   "get KIND[,KIND] [NAME]",
		Short: "List objects in all clusters at once",
		Long: `List objects as kubectl get does, in every cluster that you may use, with CLUSTER as the first column.
KIND may be a resource, a short name, or a category such as all. KIND/NAME works too.

With --stack, list only the objects of that stack and what they own, such as a Deployment's pods, in
its clusters and in whichever namespaces it puts them. --namespace is then that of the stack.

JSON and YAML are one List, in which each item has a field cluster, and failures names the clusters that
are missing. A template is applied in each cluster, and the cluster comes before each line.

` + contextsHelp,
		Example: `  # Show the pods of a stack, wherever they are
  fedstackctl get pods --stack shop -n shop

  # Watch those of one member in two clusters
  fedstackctl get pods --stack shop --member web -n shop --cluster eu,us -w

  # Find the pods that are not running in the whole fleet
  fedstackctl get pods -A --field-selector status.phase!=Running

  # Print the image that each cluster runs
  fedstackctl get deployment web -n shop -o jsonpath='{.spec.template.spec.containers[0].image}'`,
		Args:              argsBetween(1, 2),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              o.run,
	}
	o.addTo(command, "List objects in all namespaces.")
	flags := command.Flags()
	flags.StringVar(&o.stack, "stack", "", "List only the objects of this stack, and what they own.")
	flags.StringVar(&o.member, "member", "", "List only those of this member of the stack.")
	flags.StringVarP(&o.request.LabelSelector, "selector", "l", "", "List only the objects that match this label selector.")
	flags.StringVar(&o.request.FieldSelector, "field-selector", "", "List only the objects that match this field selector.")
	flags.BoolVarP(&o.request.Watch, "watch", "w", false, "After listing, print each change. JSON is then one object on each line.")
	flags.BoolVar(&o.ignoreNotFound, "ignore-not-found", false, "Do not fail if no cluster has an object of that name.")
	flags.StringVarP(&o.print.Output, "output", "o", "", "Print wide, json, yaml, name, jsonpath=TEMPLATE, go-template=TEMPLATE or custom-columns=HEADER:PATH,...")
	flags.BoolVar(&o.print.NoHeaders, "no-headers", false, "Print no header above a table.")
	flags.BoolVar(&o.print.ShowLabels, "show-labels", false, "Add a column with all labels.")
	flags.StringSliceVarP(&o.print.LabelColumns, "label-columns", "L", nil, "Add a column for each of these labels, separated by commas.")
	flags.BoolVar(&o.print.ShowKind, "show-kind", false, "Put the kind before each name.")
	flags.BoolVar(&o.print.ShowManagedFields, "show-managed-fields", false, "Keep managedFields in JSON and YAML.")
	flags.BoolVar(&o.print.WatchEvents, "output-watch-events", false, "With --watch, say whether each object was added, modified or deleted.")
	for flag, complete := range map[string]cobra.CompletionFunc{
		"output": cobra.FixedCompletions(multicluster.ObjectFormats, cobra.ShellCompDirectiveNoFileComp),
		"stack": func(command *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			return g.completeStackName(command, nil, typed)
		},
		"member": func(command *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			return g.completeMemberName(command, []string{o.stack}, typed)
		},
	} {
		cobra.CheckErr(command.RegisterFlagCompletionFunc(flag, complete))
	}
	return command
}

func (o *getOptions) run(command *cobra.Command, args []string) error {
	defer o.renderer.Close()
	if err := o.complete(args); err != nil {
		return oneLine(err)
	}
	found, err := o.resolve(command.Context(), command.ErrOrStderr())
	if err == nil {
		err = o.requireClusters(found)
	}
	if err != nil {
		return oneLine(err)
	}
	o.request.Scope, o.print.Clusters = found.scope, found.clusters
	printer, err := multicluster.NewObjectPrinter(command.OutOrStdout(), o.print)
	if err != nil {
		return err
	}
	collector := multicluster.Collector[live.Row]{Clusters: found.clusters, Printer: printer, ErrOut: command.ErrOrStderr(), Follow: o.request.Watch}
	count, err := readClusters(command.Context(), collector, found.fleet.Connect, o.request.Read)
	switch {
	case err != nil || count > 0 || o.ignoreNotFound:
		return err
	case o.request.Name != "":
		return fmt.Errorf("%s %q was not found in any cluster", strings.Join(o.request.Kinds, ","), o.request.Name)
	case !o.print.NeedsObjects():
		fmt.Fprintln(command.ErrOrStderr(), "No resources found.")
	}
	return nil
}

// complete checks the command line once, so that a mistake is not reported by every cluster.
func (o *getOptions) complete(args []string) error {
	kinds, name, hasName := strings.Cut(args[0], "/")
	if len(args) > 1 {
		if hasName {
			return errors.New("give either KIND/NAME, or KIND and NAME")
		}
		name, hasName = args[1], true
	}
	o.request.Kinds, o.request.Name, o.request.AsTable = strings.Split(kinds, ","), name, !o.print.NeedsObjects()
	o.print.Single, o.print.Watch, o.print.ShowKind = hasName, o.request.Watch, o.print.ShowKind || len(o.request.Kinds) > 1
	if !o.allNamespaces {
		o.request.Namespace, o.print.Namespace = o.namespace(), o.namespace()
	}
	switch {
	case slices.Contains(o.request.Kinds, ""):
		return fmt.Errorf("%q names no kind: give one such as pods", args[0])
	case hasName && (name == "" || len(rest.IsValidPathSegmentName(name)) > 0):
		return fmt.Errorf("%q is not a valid name", name)
	case o.member != "" && o.stack == "":
		return errors.New("--member works only together with --stack")
	case o.print.WatchEvents && !o.request.Watch:
		return errors.New("--output-watch-events works only together with --watch")
	}
	if _, err := fields.ParseSelector(o.request.FieldSelector); err != nil {
		return fmt.Errorf("--field-selector: %w", err)
	}
	if _, err := multicluster.NewObjectPrinter(nil, o.print); err != nil {
		return err
	}
	return checkLabelSelector(o.request.LabelSelector)
}

func checkLabelSelector(selector string) error {
	if _, err := labels.Parse(selector); err != nil {
		return fmt.Errorf("--selector: %w", err)
	}
	return nil
}
