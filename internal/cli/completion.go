package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kubefedv1 "sigs.k8s.io/kubefed/pkg/apis/core/v1beta1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
)

// completionTimeout is short, because the shell blocks until it has its completions.
const completionTimeout = 3 * time.Second

func (g *globals) addCompletion(root *cobra.Command) {
	cobra.CheckErr(root.RegisterFlagCompletionFunc("namespace", g.completeNamespace))
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.Long = `Print a completion script for bash, zsh, fish or PowerShell. It completes commands, flags, and the
names of stacks, members, clusters and namespaces.`
	completion.Example = `  # Turn on completion in the current bash session
  source <(fedstackctl completion bash)`
}

// addClusterFlag adds --cluster, which completes to the names of the joined clusters.
func (g *globals) addClusterFlag(command *cobra.Command, cluster *string, usage string) {
	command.Flags().StringVar(cluster, "cluster", "", usage)
	cobra.CheckErr(command.RegisterFlagCompletionFunc("cluster", g.completeClusterNames))
}

// addMemberFlag adds --member, which completes to the members of the stack that the command names.
func (g *globals) addMemberFlag(command *cobra.Command, member *string, usage string) {
	command.Flags().StringVar(member, "member", "", usage)
	cobra.CheckErr(command.RegisterFlagCompletionFunc("member", g.completeMemberName))
}

func (g *globals) completeMemberName(command *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
	if len(args) == 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	*g.kube.Timeout = completionTimeout.String()
	if stack, _, err := g.loadStack(command.Context(), args[0]); err == nil {
		for _, member := range stack.Spec.Members {
			if strings.HasPrefix(member.Name, typed) {
				names = append(names, member.Name)
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (g *globals) completeNamespace(command *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	kind := corev1.SchemeGroupVersion.WithKind(plan.NamespaceKind.Kind)
	return g.namesWithPrefix(command.Context(), kind, "", typed), cobra.ShellCompDirectiveNoFileComp
}

// completeStackName completes a command's first argument.
func (g *globals) completeStackName(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	kind := v1alpha1.GroupVersion.WithKind(v1alpha1.StackKind)
	return g.namesWithPrefix(command.Context(), kind, g.namespace(), typed), cobra.ShellCompDirectiveNoFileComp
}

// completeClusterNames completes one name, or the last of a comma-separated list.
func (g *globals) completeClusterNames(command *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	lastStart := strings.LastIndex(typed, ",") + 1
	kind := kubefedv1.SchemeGroupVersion.WithKind("KubeFedCluster")
	var completions []string
	for _, name := range g.namesWithPrefix(command.Context(), kind, g.systemNamespace, typed[lastStart:]) {
		completions = append(completions, typed[:lastStart]+name)
	}
	return completions, cobra.ShellCompDirectiveNoFileComp
}

// namesWithPrefix lists objects on the hub. It returns nothing on an error, because a completion has nowhere to show one.
func (g *globals) namesWithPrefix(ctx context.Context, kind schema.GroupVersionKind, namespace, prefix string) []string {
	*g.kube.Timeout = completionTimeout.String()
	hub, _, err := g.hub()
	if err != nil {
		return nil
	}
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind)
	if err := hub.List(ctx, list, client.InNamespace(namespace)); err != nil {
		return nil
	}
	var names []string
	for _, item := range list.Items {
		if strings.HasPrefix(item.Name, prefix) {
			names = append(names, item.Name)
		}
	}
	return names
}
