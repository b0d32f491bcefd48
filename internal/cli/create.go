package cli

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cli/create"
	"fedstack.io/fedstack/internal/cli/terminal"
	"fedstack.io/fedstack/internal/core/assign"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/kube/manifest"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/scheduler"
)

type createOptions struct {
	*globals
	dryRun          dryRunFlags
	files           []string
	kustomizations  []string
	chart           chartFlags
	baseFile        string
	targetNamespace string
	clusters        []string
	clusterSelector string
	selectorGiven   bool
	changeCause     string
	diff            bool
	summary         bool
	yes             bool
	wait            bool
	timeout         time.Duration
}

func newCreate(g *globals) *cobra.Command {
	o := &createOptions{globals: g}
	command := &cobra.Command{
		Use:   "create STACK -f FILE|DIR|- | -k DIR | --chart REF|DIR",
		Short: "Create or update a stack from plain manifests or a Helm chart",
		Long: `Create a stack from plain Kubernetes manifests, such as the output of helm template. Each object becomes
a member of the stack, or shares one with others if there are more than 200.

Secrets, and objects that are too large to go inline, are stored in bundles: Secrets and ConfigMaps
next to the stack, which its members refer to. Hooks go in like any other object, and the controller
runs them. Whatever is valid but probably not meant is printed as a warning.

If the stack exists, its objects are replaced by those in the input, and its settings are kept. An
object stays in its member, also when the hash in a generated name changes. A new stack needs
--clusters, --cluster-selector, or a placement in the file given with --base.

With --chart, a Helm chart becomes one member, which is rendered for each cluster. The hub fetches it
from an OCI registry or a repository. A directory or a .tgz file is checked, and stored in bundles.
Running the command again updates that member, and keeps whatever you do not give a flag for. As with
helm upgrade, values that you give replace all of the earlier ones, unless you add --reuse-values. The
stack's first chart replaces the manifests that earlier runs have wrapped.

Values are stored in the stack, for everyone to read who may read that. Keep passwords in a Secret on
the hub, and name it with --values-from.`,
		Example: `  # Deploy a directory of manifests to every cluster with the label env=prod
  fedstackctl create shop -n shop -f manifests/ --cluster-selector env=prod

  # Deploy a chart from a registry, and follow its patch releases
  fedstackctl create db -n shop --chart oci://registry.example.com/charts/db --version 16.4.x --cluster-selector env=prod

  # Deploy the chart "cache" of a repository, with values and a password
  fedstackctl create cache -n shop --chart https://charts.example.com/cache --version 2.1.0 --values prod.yaml --values-from secret/cache-values --clusters eu,us

  # Take over the Helm release "shop" with a chart from a directory
  fedstackctl create shop -n shop --chart charts/shop --set image.tag=v2 --release-name shop --adopt --clusters eu,us

  # Take the placement, the overrides and the rollout from a stack that you have written
  fedstackctl create shop -n shop -k overlays/prod --base shop.yaml

  # Say why the stack changes, and follow it until it is ready
  fedstackctl create shop -n shop -f manifests/ --change-cause "Raise the memory limit" --wait

  # Show what the same command would change in the clusters
  fedstackctl create shop -n shop -k overlays/prod --base shop.yaml --diff

  # Print a stack to commit to Git, without contacting the hub
  fedstackctl create shop -n shop -k overlays/prod --cluster-selector env=prod --dry-run -o yaml`,
		Args:              o.validateArgs,
		ValidArgsFunction: g.completeStackName,
		RunE:              func(command *cobra.Command, args []string) error { return o.withExitCode(o.run(command, args[0])) },
	}
	command.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return o.withExitCode(err) })
	addFilesFlag(command, &o.files)
	o.dryRun.addTo(command, "Print the stack and its bundles, and do not contact the hub.")
	flags := command.Flags()
	flags.Lookup("output").Usage = "The format that --dry-run or --diff prints: yaml or json."
	flags.StringArrayVarP(&o.kustomizations, "kustomize", "k", nil, "A kustomization directory to build and read. Can be repeated.")
	flags.StringVar(&o.baseFile, "base", "", "A file with a FederatedStack whose settings are merged in. Its members are matched by name, and need no template.")
	flags.StringVar(&o.targetNamespace, "target-namespace", "",
		"The namespace in the clusters for objects that have none, and that of a chart's release. Defaults to that of the last run, or else to the stack's.")
	flags.StringSliceVar(&o.clusters, "clusters", nil, "Place the stack in these clusters, separated by commas.")
	flags.StringVar(&o.clusterSelector, "cluster-selector", "", `Place the stack in the clusters that match this label selector. "" matches all clusters.`)
	flags.StringVar(&o.changeCause, "change-cause", "", "Why the stack changes, for rollout history. Without it, the new revision has no cause, unless --base has the annotation.")
	flags.BoolVar(&o.diff, "diff", false, "Change nothing, and show what would change in the clusters. The output and the exit code are those of the diff command.")
	addSummaryFlag(command, &o.summary)
	flags.BoolVarP(&o.yes, "yes", "y", false, "Allow a placement that removes a running stack from every cluster, or an empty selector that puts it in all of them.")
	flags.BoolVar(&o.wait, "wait", false, "Wait until the stack is ready. The progress and the exit code are those of the wait command.")
	flags.DurationVar(&o.timeout, "timeout", defaultWaitTimeout, "How long --wait waits.")
	o.chart.addTo(command)
	g.addAllowedSourcesFlag(command)
	cobra.CheckErr(command.RegisterFlagCompletionFunc("member", g.completeMemberName))
	command.MarkFlagsOneRequired("filename", "kustomize", "chart")
	command.MarkFlagsMutuallyExclusive("clusters", "cluster-selector")
	cobra.CheckErr(command.RegisterFlagCompletionFunc("clusters", g.completeClusterNames))
	return command
}

// withExitCode makes an error safe to print, and with --diff keeps it from being mistaken for differences.
func (o *createOptions) withExitCode(err error) error {
	if exit, ok := errors.AsType[*ExitError](err); ok {
		return exit
	}
	if o.diff {
		return asDiffError(oneLine(err))
	}
	return oneLine(err)
}

// validateArgs also checks the flags, because cobra's own check would exit with 1.
func (o *createOptions) validateArgs(command *cobra.Command, args []string) error {
	for _, err := range []error{exactArgs(1)(command, args), command.ValidateFlagGroups(), o.validateFlags(command)} {
		if err != nil {
			return o.withExitCode(err)
		}
	}
	return nil
}

func (o *createOptions) validateFlags(command *cobra.Command) error {
	flags := command.Flags()
	switch {
	case o.diff && o.dryRun.enabled:
		return errors.New("--diff cannot be used with --dry-run: it changes nothing anyway")
	case o.summary && !o.diff:
		return errors.New("--summary works only together with --diff")
	case flags.Changed("base") && o.baseFile == "":
		return errors.New("--base needs the name of a file")
	case o.baseFile == "-" && slices.Contains(o.files, "-"):
		return errors.New("only one of --base and -f can read standard input")
	case flags.Changed("target-namespace") && len(validation.IsDNS1123Label(o.targetNamespace)) > 0:
		return fmt.Errorf("--target-namespace: %q is not a valid namespace: use only lowercase letters, digits and dashes", o.targetNamespace)
	case o.wait && (o.diff || o.dryRun.enabled):
		return errors.New("--wait cannot be used with --diff or --dry-run, which change nothing")
	case flags.Changed("timeout") && !o.wait:
		return errors.New("--timeout works only together with --wait")
	case len(o.changeCause) > v1alpha1.MaxChangeCauseLength:
		return fmt.Errorf("--change-cause has %d bytes, and a revision keeps at most %d", len(o.changeCause), v1alpha1.MaxChangeCauseLength)
	case o.dryRun.output != "" && !o.diff && !o.dryRun.enabled:
		return errors.New("--output works only together with --dry-run or --diff")
	}
	return o.chart.validate(command, append([]string{o.baseFile}, o.files...))
}

// createInput is what the flags and the files say.
type createInput struct {
	key       client.ObjectKey
	documents []manifest.Document
	// chart, base and placement may be nil.
	chart     *create.Chart
	base      *create.Base
	placement *v1alpha1.Placement
}

// hubState is what the hub has of a stack. For a new stack, and without a hub, only the stack's name is set.
type hubState struct {
	stack   *v1alpha1.FederatedStack
	bundles []*unstructured.Unstructured
	// joined is nil if the clusters are unknown.
	joined map[string]scheduler.Cluster
}

func (o *createOptions) run(command *cobra.Command, name string) error {
	defer o.renderer.Close()
	ctx := command.Context()
	input, err := o.readInput(command, name)
	if err != nil {
		return err
	}
	state := &hubState{stack: &v1alpha1.FederatedStack{ObjectMeta: metav1.ObjectMeta{Namespace: input.key.Namespace, Name: name}}}
	var hub client.WithWatch
	if !o.dryRun.enabled {
		if hub, _, err = o.hub(); err != nil {
			return err
		}
		if err := o.readHub(ctx, hub, state); err != nil {
			return err
		}
	}
	result, err := o.buildStack(command, input, state)
	switch {
	case err != nil:
		return err
	case o.dryRun.enabled:
		return o.dryRun.printStack(command.OutOrStdout(), result)
	case o.diff:
		return o.printDiff(command, state, result)
	}
	if err := o.store(command, hub, state, result, input.chart); err != nil || !o.wait {
		return err
	}
	if err := newReadyWaiter(command, hub, input.key).wait(ctx, o.timeout); err != nil {
		// The explanation is safe to print, and keeps its lines.
		return &ExitError{Code: 1, Err: err}
	}
	return nil
}

func (o *createOptions) readInput(command *cobra.Command, name string) (input createInput, err error) {
	if input.key, err = o.stackKey(name); err != nil {
		return input, err
	}
	o.selectorGiven = command.Flags().Changed("cluster-selector")
	if input.placement, err = o.placementFromFlags(command.Flags()); err != nil {
		return input, err
	}
	if o.chart.chart != "" {
		if input.chart, err = o.chart.read(command); err != nil {
			return input, err
		}
	}
	files := &manifest.Input{}
	if err := files.AddPaths(o.files, command.InOrStdin()); err != nil {
		return input, err
	}
	for _, directory := range o.kustomizations {
		if err := addKustomization(files, directory); err != nil {
			return input, err
		}
	}
	if input.documents, err = files.Parse(); err != nil {
		return input, o.chart.explain(err, o.files)
	}
	if o.baseFile == "" {
		return input, nil
	}
	if err := o.readBase(command, &input); err != nil {
		return input, fmt.Errorf("--base: %w", err)
	}
	return input, nil
}

func (o *createOptions) readBase(command *cobra.Command, input *createInput) error {
	documents, err := manifest.Read([]string{o.baseFile}, command.InOrStdin())
	if err != nil {
		return err
	}
	if len(documents) != 1 {
		return fmt.Errorf("%s has %s, and must have just one %s", o.baseFile, text.Count(len(documents), "object"), v1alpha1.StackKind)
	}
	if input.base, err = create.ReadBase(documents[0], input.key.Name); err != nil {
		return err
	}
	// As in kubectl, a file's namespace takes precedence over the kubeconfig's.
	if *o.kube.Namespace == "" && input.base.Namespace() != "" {
		input.key.Namespace = input.base.Namespace()
	}
	// The base may be in a directory of manifests.
	input.documents = slices.DeleteFunc(input.documents, func(document manifest.Document) bool {
		return reflect.DeepEqual(document.Object, documents[0].Object)
	})
	return nil
}

func (o *createOptions) readHub(ctx context.Context, hub client.Reader, state *hubState) (err error) {
	key := client.ObjectKeyFromObject(state.stack)
	if err := hub.Get(ctx, key, state.stack); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading stack %s: %w", key, err)
	}
	if !state.stack.DeletionTimestamp.IsZero() {
		return fmt.Errorf("stack %s is being deleted: wait until it is gone, and then create it again", key.Name)
	}
	if state.bundles, err = create.ListBundles(ctx, hub, state.stack); err != nil {
		return err
	}
	// A tenant may not list the clusters.
	if state.joined, err = hubclient.ListClusters(ctx, hub, o.systemNamespace); !apierrors.IsForbidden(err) {
		return err
	}
	return nil
}

// buildStack gives a new or existing stack the objects and the settings of the input, checks that it compiles, and prints
// the warnings.
func (o *createOptions) buildStack(command *cobra.Command, input createInput, state *hubState) (create.Result, error) {
	if state.stack.UID == "" && input.placement == nil && (input.base == nil || !input.base.HasPlacement()) {
		return create.Result{}, errors.New("a new stack needs a placement: add --clusters or --cluster-selector")
	}
	if len(input.documents) == 0 && len(o.files)+len(o.kustomizations) > 0 {
		return create.Result{}, create.ErrNoObjects
	}
	options := create.Options{Bundles: state.bundles, Base: input.base, TargetNamespace: o.targetNamespace, Chart: input.chart, ChangeCause: o.changeCause}
	result, err := create.WrapWith(state.stack, input.documents, options)
	if err != nil {
		return create.Result{}, err
	}
	spec := &result.Stack.Spec
	if input.placement != nil {
		spec.Placement = input.placement
	}
	for _, message := range result.Warnings {
		printWarning(command.ErrOrStderr(), message)
	}
	found, err := terminal.During(command.ErrOrStderr(), "checking stack "+input.key.Name, func() (findings, error) {
		return o.checkStack(command.Context(), result.Stack, result.Bundles, assign.SelectedClusters(spec, state.joined, scheduler.Everywhere()))
	})
	if err != nil {
		return create.Result{}, fmt.Errorf("stack %s would not be valid: %w", input.key.Name, err)
	}
	for _, doubt := range found.doubts {
		printNote(command.ErrOrStderr(), doubt)
	}
	for _, entry := range found.warnings {
		// Such a stack stays on its revision, in which those entries still count.
		if !result.KeepsPhaseEdges || entry.Reason != plan.ReasonDependsOnIgnored {
			printWarning(command.ErrOrStderr(), formatWarning(entry))
		}
	}
	return result, nil
}

func (o *createOptions) store(command *cobra.Command, hub client.Client, state *hubState, result create.Result, chart *create.Chart) error {
	if err := o.checkPlacementChange(state.stack.Spec.Placement, result.Stack.Spec.Placement, state.joined); err != nil {
		return err
	}
	changed, err := terminal.During(command.ErrOrStderr(), "storing stack "+result.Stack.Name, func() (bool, error) { return result.Store(command.Context(), hub) })
	if err != nil {
		return err
	}
	outcome := "configured"
	switch {
	case !changed:
		outcome = "unchanged"
	case state.stack.UID == "":
		outcome = "created"
	}
	fmt.Fprintf(command.OutOrStdout(), "stack %s %s: %s\n", client.ObjectKeyFromObject(result.Stack), outcome, describeContent(result, chart))
	return nil
}

// printDiff also names the settings that would change, because some of them change no object.
func (o *createOptions) printDiff(command *cobra.Command, state *hubState, result create.Result) error {
	differences, errs := o.compareStack(command, result.Stack, result.Bundles)
	errs = append(errs, printDifferences(command.OutOrStdout(), o.dryRun.output, o.summary, differences))
	settings := result.ChangedSettings()
	if len(settings) > 0 && state.stack.UID != "" {
		fmt.Fprintln(command.ErrOrStderr(), text.Line("these settings of the stack would change: "+strings.Join(settings, ", ")))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	if len(differences)+len(settings) > 0 {
		return &ExitError{Code: exitDifferences}
	}
	return nil
}
