package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/internal/agent"
	"fedstack.io/fedstack/internal/cli/join"
	"fedstack.io/fedstack/internal/gateway/tunnel"
	"fedstack.io/fedstack/internal/util/tree"
)

// agentFlags are those of join that are about an agent.
type agentFlags struct {
	join.AgentOptions
	enabled, printManifests bool
}

func (f *agentFlags) addTo(flags *pflag.FlagSet) {
	flags.BoolVar(&f.enabled, "agent", false, "Join through an agent that dials the hub's gateway, for a cluster that the hub cannot reach.")
	flags.StringVar(&f.Gateway, "gateway", "", "The http or https `URL` at which the agent reaches the gateway.")
	flags.StringVar(&f.Image, "image", "", "The image of the agent's Deployment, which is the controller's. Without it, you run the agent yourself.")
	flags.BoolVar(&f.printManifests, "print", false, "Print the agent's manifests instead of applying them. This needs no access to the cluster.")
	flags.StringVar(&f.Proxy, "agent-proxy", "", "The `URL` of a proxy through which the agent dials. Defaults to HTTPS_PROXY or HTTP_PROXY in the agent's environment.")
	flags.StringVar(&f.Name, "agent-name", "", "The name of the agent's Secret and Deployment. Hubs that share a cluster need different ones. Defaults to "+agent.DefaultName+".")
	flags.DurationVar(&f.TokenTTL, "join-token-ttl", 24*time.Hour, "How long the agent has to make its first connection.")
}

func (f *agentFlags) validate(flags *pflag.FlagSet) error {
	refuse := func(why string, names ...string) error {
		for _, name := range names {
			if flags.Changed(name) {
				return fmt.Errorf("--%s %s", name, why)
			}
		}
		return nil
	}
	if !f.enabled {
		return refuse("needs --agent", "gateway", "image", "print", "agent-proxy", "agent-name", "join-token-ttl")
	}
	if err := refuse("is for a cluster that the hub dials, and cannot be used with --agent",
		"api-endpoint", "ca-file", "cluster-tls-server-name", "skip-endpoint-check", "token-ttl"); err != nil {
		return err
	}
	if f.Gateway == "" {
		return errors.New("--agent needs --gateway, the URL at which the cluster reaches the controller's --gateway-bind-address")
	}
	if _, err := tunnel.ParseURL(f.Gateway); err != nil {
		return fmt.Errorf("--gateway: %w", err)
	}
	if _, err := agent.ParseProxy(f.Proxy); err != nil && f.Proxy != "" {
		return fmt.Errorf("--agent-proxy: %w", err)
	}
	if problems := validation.IsDNS1123Label(f.Name); len(problems) > 0 && f.Name != "" {
		return fmt.Errorf("--agent-name: %q is not a valid name: %s", f.Name, problems[0])
	}
	if f.TokenTTL <= 0 {
		return errors.New("--join-token-ttl must be positive")
	}
	if f.printManifests {
		return refuse("cannot be used with --print, whose manifests work only once the hub has their join token", "dry-run")
	}
	return nil
}

func (o *joinOptions) joinAgent(ctx context.Context, command *cobra.Command, membership *join.Membership) error {
	if o.agent.printManifests {
		membership.Progress = command.ErrOrStderr()
	}
	result, err := membership.JoinAgent(ctx, o.join, o.agent.AgentOptions)
	switch {
	case err != nil:
		return err
	case membership.DryRun:
		o.membership.printResult(command, membership.ClusterName, "")
		return nil
	case o.agent.printManifests:
		if err := printManifests(command.OutOrStdout(), membership.Hub, result.Manifests); err != nil {
			return err
		}
	}
	o.agent.printNextSteps(membership.Progress, result)
	return nil
}

func printManifests(out io.Writer, kinds client.Client, objects []client.Object) error {
	manifests := make([]*unstructured.Unstructured, len(objects))
	for i, object := range objects {
		kind, kindErr := kinds.GroupVersionKindFor(object)
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		if err := errors.Join(kindErr, err); err != nil {
			return err
		}
		manifests[i] = &unstructured.Unstructured{Object: tree.Without(content, "status")}
		manifests[i].SetGroupVersionKind(kind)
	}
	return printObjects(out, formatYAML, manifests)
}

func (f *agentFlags) printNextSteps(out io.Writer, result join.AgentResult) {
	if result.Switching {
		fmt.Fprintf(out, "Cluster %s switches over once its agent has connected. The hub's token is then revoked.\n", result.Cluster)
	} else {
		fmt.Fprintf(out, "Cluster %s is joined. It is ready once its agent has connected, which it must do within %s.\n", result.Cluster, duration.HumanDuration(f.TokenTTL))
	}
	if f.printManifests {
		fmt.Fprintln(out, "Apply the manifests in the cluster. Keep them secret until then, because they have the join token.")
	}
	if f.Image == "" {
		account := result.ServiceAccount()
		fmt.Fprintln(out, "No --image was given, so run the agent yourself, where it reaches both the cluster and the gateway:")
		fmt.Fprintln(out, " ", strings.Join(append([]string{agent.DefaultName, "--kubeconfig FILE"}, result.AgentArgs()...), " "))
		fmt.Fprintf(out, "The hub gets the rights of that kubeconfig. The ServiceAccount %s/%s has those that it needs.\n", account.Namespace, account.Name)
	}
}
