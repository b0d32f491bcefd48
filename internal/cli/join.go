package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"fedstack.io/fedstack/internal/cli/join"
	"fedstack.io/fedstack/internal/cluster/connection"
)

// membershipFlags are the flags that join and unjoin share. Their names are kubefedctl's.
type membershipFlags struct {
	*globals
	clusterContext string
	hubContext     string
	hubName        string
	namespaces     []string
	dryRun         bool
}

func (f *membershipFlags) addTo(command *cobra.Command, namespacesUsage string) {
	flags := command.Flags()
	flags.StringVar(&f.clusterContext, "cluster-context", "", "The kubeconfig context of the member cluster. Defaults to NAME.")
	flags.StringVar(&f.hubContext, "host-cluster-context", "", hubContextUsage)
	flags.StringVar(&f.hubName, "host-cluster-name", "",
		"The name that identifies this hub in the cluster. Defaults to the name used when it was joined, or else the hub's context.")
	flags.StringSliceVar(&f.namespaces, "namespaces", nil, namespacesUsage)
	flags.BoolVar(&f.dryRun, "dry-run", false, describeOnlyUsage)
}

// newMembership connects to the hub. The caller connects to the member cluster.
func (f *membershipFlags) newMembership(command *cobra.Command, name string) (*join.Membership, error) {
	*f.kube.Context = cmp.Or(f.hubContext, *f.kube.Context)
	hub, hubContext, err := f.hub()
	if err != nil {
		return nil, err
	}
	return &join.Membership{
		ClusterName:     name,
		SystemNamespace: f.systemNamespace,
		Namespaces:      f.namespaces,
		HubName:         f.hubName,
		HubContext:      hubContext,
		Hub:             hub,
		DryRun:          f.dryRun,
		Progress:        command.OutOrStdout(),
		Warn:            func(message string) { printWarning(command.ErrOrStderr(), message) },
	}, nil
}

func (f *membershipFlags) printResult(command *cobra.Command, name, result string) {
	if f.dryRun {
		fmt.Fprintf(command.OutOrStdout(), "Nothing was changed for cluster %s (dry run).\n", name)
		return
	}
	fmt.Fprintf(command.OutOrStdout(), "Cluster %s %s.\n", name, result)
}

type joinOptions struct {
	membership membershipFlags
	join       join.Options
	caFile     string
	agent      agentFlags
}

func newJoin(g *globals) *cobra.Command {
	o := &joinOptions{membership: membershipFlags{globals: g}}
	command := &cobra.Command{
		Use:   "join NAME",
		Short: "Join a member cluster to the hub",
		Long: `Join a cluster to the hub, so that stacks can be placed in it. Your kubeconfig needs a context for each.

This creates a ServiceAccount for the hub in the cluster, with full access unless you pass --namespaces.
It then checks that the ServiceAccount's token works, stores the token in a Secret on the hub, and
registers the cluster there as a KubeFedCluster.

The hub gets the address and the TLS settings of the cluster's context, unless flags replace them.

With --agent, the hub needs no route to the cluster, and stores no token. Instead fedstack-agent runs in the
cluster, and dials the hub's gateway. A cluster that is joined already switches over once its agent has
connected, and a join without --agent switches it back. Neither changes the objects of any stack.

A join that fails deletes what it created. It is safe to run again, for example to add labels.`,
		Example: `  # Join the cluster of the context "eu" to the hub of the current context
  fedstackctl join eu --labels env=prod,region=eu

  # Give the hub access to two namespaces only
  fedstackctl join eu --namespaces shop,billing

  # Name both contexts, and give the address at which the hub reaches the cluster
  fedstackctl join eu --cluster-context prod-eu --host-cluster-context hub --api-endpoint https://eu.example.com:6443

  # Join a cluster that the hub cannot reach
  fedstackctl join edge --agent --gateway https://gateway.example.com --image example.com/fedstack-controller:v0.1.0

  # If you cannot reach it either, have someone who can apply the agent's manifests
  fedstackctl join edge --agent --gateway https://gateway.example.com --image example.com/fedstack-controller:v0.1.0 --print > agent.yaml`,
		Args: exactArgs(1),
		RunE: o.run,
	}
	o.membership.addTo(command, "Give the hub access to only these namespaces, which must exist. Defaults to the whole cluster.")
	flags := command.Flags()
	flags.StringToStringVar(&o.join.Labels, "labels", nil, "Labels to set on the cluster, as key=value,key=value. A stack's clusterSelector matches them.")
	flags.StringVar(&o.join.Endpoint, "api-endpoint", "", "The URL at which the hub reaches the cluster's API server. Defaults to the one in your kubeconfig.")
	flags.StringVar(&o.caFile, "ca-file", "",
		"A PEM file with the certificate authority by which the hub verifies the cluster. Defaults to the one in your kubeconfig.")
	flags.Func("cluster-tls-server-name", "The `name` that the hub expects in the cluster's certificate. Defaults to the tls-server-name in your kubeconfig. If empty, the endpoint's host is used.",
		func(name string) error {
			o.join.ServerName = &name
			return nil
		})
	flags.BoolVar(&o.join.SkipEndpointCheck, "skip-endpoint-check", false,
		"Check the token at the URL in your kubeconfig instead. Use it if only the hub can reach --api-endpoint.")
	flags.StringVar(&o.join.SecretName, "secret-name", "", "The name of the Secret on the hub that stores the token. Defaults to fedstack-cluster-NAME.")
	flags.Func("token-ttl", "Use a token that expires after this `duration`, and that the controller renews. With 0, it does not expire.", o.setTokenTTL)
	flags.BoolVar(&o.join.ErrorOnExisting, "error-on-existing", false,
		"Fail if the cluster is already joined, or if the hub's ServiceAccount or its RBAC already exists there.")
	o.agent.addTo(flags)
	return command
}

func (o *joinOptions) setTokenTTL(value string) error {
	ttl, err := time.ParseDuration(value)
	if err != nil {
		return err
	}
	if ttl != 0 && ttl < connection.MinTokenTTL {
		return fmt.Errorf("it must be 0, or at least %s", connection.MinTokenTTL)
	}
	o.join.TokenTTL = &ttl
	return nil
}

func (o *joinOptions) run(command *cobra.Command, args []string) error {
	name := args[0]
	if problems := metav1validation.ValidateLabels(o.join.Labels, field.NewPath("--labels")); len(problems) > 0 {
		return problems.ToAggregate()
	}
	if err := o.agent.validate(command.Flags()); err != nil {
		return err
	}
	if command.Flags().Changed("ca-file") {
		var err error
		if o.join.CABundle, err = join.ReadCAFile(o.caFile); err != nil {
			return oneLine(fmt.Errorf("--ca-file: %w", err))
		}
	}
	membership, err := o.membership.newMembership(command, name)
	if err != nil {
		return err
	}
	// Where the user reaches the cluster as the hub does, the same authority is right for both.
	var ownCABundle []byte
	if o.join.Endpoint == "" && !o.join.SkipEndpointCheck {
		ownCABundle = o.join.CABundle
	}
	if !o.agent.printManifests {
		membership.Cluster, o.join.Config, err = o.membership.memberCluster(cmp.Or(o.membership.clusterContext, name), ownCABundle)
	}
	if err != nil && o.agent.enabled {
		return fmt.Errorf("%w. If you cannot reach the cluster, add --print", err)
	}
	if err != nil {
		return err
	}
	// The first signal lets the join delete what it has created, and a second one ends the program.
	ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	if o.agent.enabled {
		return o.joinAgent(ctx, command, membership)
	}
	if err := membership.Join(ctx, o.join); err != nil {
		return err
	}
	o.membership.printResult(command, name, "is joined")
	return nil
}
