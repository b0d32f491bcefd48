package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cli/multicluster"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/view/live"
	"fedstack.io/fedstack/internal/view/query"
)

// exitIncomplete tells an output that lacks some clusters from none at all.
const exitIncomplete = 2

// contextsHelp ends the help of each command that reads member clusters.
const contextsHelp = `Each cluster is read with your own kubeconfig: through the context that has its server, or else its name.
Without one, it is read through the hub's cluster proxy, if that is on. Flags such as --token and --as
apply only to the hub and its proxy. A cluster that cannot be reached, refuses you, or is silent for
--request-timeout (10s by default) is named on standard error, and delays no other. The exit code is
then 2, or 1 if no cluster could be read.`

// targetFlags say which clusters a command reads, and whose objects.
type targetFlags struct {
	*globals
	clusters      []string
	stack, member string
	allNamespaces bool
}

func (f *targetFlags) addTo(command *cobra.Command, allNamespacesUsage string) {
	command.Flags().StringSliceVar(&f.clusters, "cluster", nil, "Read only these clusters, separated by commas.")
	cobra.CheckErr(command.RegisterFlagCompletionFunc("cluster", f.completeClusterNames))
	command.Flags().BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, allNamespacesUsage)
}

// target is what the hub says about those flags.
type target struct {
	clusters []string
	fleet    *live.Fleet
	// scope is nil without a stack.
	scope *live.Scope
}

func (f *targetFlags) resolve(ctx context.Context, errOut io.Writer) (*target, error) {
	hub, hubContext, err := f.hub()
	if err != nil {
		return nil, err
	}
	questions, found := f.queryClient(hub), &target{}
	if f.stack != "" {
		if found.scope, found.clusters, err = f.readStack(ctx, hub, questions); err != nil {
			return nil, err
		}
	}
	// The namespace may exist only in the clusters, so the hub is asked about it only for a user who may not see them all.
	joined, err := questions.Clusters(ctx, "")
	if apierrors.IsForbidden(err) {
		joined, err = questions.Clusters(ctx, f.namespace())
	}
	switch {
	case err != nil && f.stack == "":
		return nil, err
	case err != nil:
		printWarning(errOut, "contexts are matched only by name, because the hub cannot give the clusters' servers: "+err.Error())
	case f.stack == "":
		for _, cluster := range joined {
			found.clusters = append(found.clusters, cluster.Name)
		}
	}
	if found.clusters, err = f.narrow(found.clusters); err != nil {
		return nil, err
	}
	if found.fleet, err = f.liveFleet(ctx, joined, hubContext); err != nil {
		return nil, err
	}
	multicluster.WarnOfNames(errOut, slices.DeleteFunc(slices.Clone(found.clusters), func(name string) bool { return !found.fleet.MatchedByNameOnly(name) }))
	return found, nil
}

// liveFleet matches the user's contexts to some joined clusters.
func (g *globals) liveFleet(ctx context.Context, joined []query.Cluster, hubContext string) (*live.Fleet, error) {
	kubeconfig, err := g.kube.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	timeout, err := clientcmd.ParseTimeout(cmp.Or(*g.kube.Timeout, "0"))
	if err != nil {
		return nil, fmt.Errorf("--request-timeout: %w", err)
	}
	return live.NewFleet(kubeconfig, joined, live.Options{HubContext: hubContext, Timeout: timeout, Proxy: sync.OnceValues(g.findProxy(ctx))}), nil
}

// findProxy returns a live.Options.Proxy that asks the hub at each call.
func (g *globals) findProxy(ctx context.Context) func() (*rest.Config, error) {
	return func() (*rest.Config, error) {
		config, err := g.hubConfig()
		if err != nil {
			return nil, err
		}
		return config, hubclient.CheckProxy(ctx, config)
	}
}

// readStack also returns the clusters that the stack is in, or is leaving.
func (f *targetFlags) readStack(ctx context.Context, hub client.Reader, questions *query.Client) (*live.Scope, []string, error) {
	key, err := f.stackKey(f.stack)
	if err != nil {
		return nil, nil, err
	}
	stack, err := getStack(ctx, hub, key)
	if err != nil {
		return nil, nil, err
	}
	if f.member != "" && !slices.ContainsFunc(stack.Spec.Members, func(member v1alpha1.Member) bool { return member.Name == f.member }) {
		return nil, nil, fmt.Errorf("stack %s has no member %q: list its members with fedstackctl status %[1]s --all", key.Name, f.member)
	}
	bindings, err := hubclient.ListBindings(ctx, hub, key)
	if err != nil {
		return nil, nil, err
	}
	maps.DeleteFunc(bindings, func(_ string, binding *v1alpha1.StackBinding) bool {
		return binding.Spec.Assignment != nil && slices.Contains(binding.Spec.Assignment.Omit, f.member)
	})
	scope := live.NewScope(stack, bindings, f.member, func(ctx context.Context, cluster string) ([]plan.ID, error) {
		return questions.Inventory(ctx, stack, cluster, f.member)
	})
	scope.AllNamespaces = f.allNamespaces
	return scope, slices.Sorted(maps.Keys(bindings)), nil
}

// narrow applies --cluster.
func (f *targetFlags) narrow(all []string) ([]string, error) {
	if len(f.clusters) == 0 {
		return all, nil
	}
	unknown := slices.DeleteFunc(slices.Clone(f.clusters), func(name string) bool { return slices.Contains(all, name) })
	switch {
	case len(unknown) == 0:
		return slices.Compact(slices.Sorted(slices.Values(f.clusters))), nil
	case f.stack == "":
		return nil, fmt.Errorf("there is no cluster %s that you may use: list them with fedstackctl clusters", text.List(unknown))
	}
	return nil, fmt.Errorf("%s is not placed in cluster %s: leave out --cluster to see where it is", f.describeScope(), text.List(unknown))
}

func (f *targetFlags) describeScope() string {
	if f.member != "" {
		return fmt.Sprintf("member %s of stack %s", f.member, f.stack)
	}
	return "stack " + f.stack
}

// requireClusters fails for a command that would have nothing to read.
func (f *targetFlags) requireClusters(found *target) error {
	switch {
	case len(found.clusters) > 0:
		return nil
	case f.stack == "":
		return errors.New("there is no cluster that you may use: join one with fedstackctl join")
	}
	return fmt.Errorf("%s is not placed in any cluster: see fedstackctl status %s", f.describeScope(), f.stack)
}

// readClusters reads and prints until every cluster is done, and returns how many items there were.
func readClusters[T any](ctx context.Context, collector multicluster.Collector[T], connect func(string) (*live.Cluster, error), read live.Reader[T]) (int, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	outcome, err := collector.Collect(live.Each(ctx, collector.Clusters, connect, read))
	if err != nil {
		return outcome.Items, err
	}
	partial, err := outcome.Err()
	if partial {
		err = &ExitError{Code: exitIncomplete, Err: err}
	}
	return outcome.Items, err
}
