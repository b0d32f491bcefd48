package cli

import (
	"cmp"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/util/text"
)

// longHash matches a commit or a digest, and captures as much as tells it from others.
var longHash = regexp.MustCompile(`([0-9a-f]{12})[0-9a-f]{28,}$`)

func newRolloutHistory(g *globals) *cobra.Command {
	var output string
	command := &cobra.Command{
		Use:   "history STACK",
		Short: "List the stored revisions of a stack",
		Long: `List the revisions of a stack that the hub has stored, with the outcome of each rollout and the clusters
that are assigned each. If any has charts or artifacts, the column SOURCES has their versions, and the
commits that they were built from. With --output, each also has its digest.

CHANGE-CAUSE is what the stack's annotation kubernetes.io/change-cause said when the revision was made.
Set it in the same write as the change, or with create --change-cause.`,
		Example: `  fedstackctl rollout history shop -n shop

  # Print the cause of the latest revision
  fedstackctl rollout history shop -n shop -o json | jq -r '.[0].changeCause'`,
		RunE: func(command *cobra.Command, args []string) error {
			stack, hub, err := g.loadStack(command.Context(), args[0])
			if err != nil {
				return err
			}
			if output != "" {
				// An empty history must be printed as a list, not as null.
				return printStructured(command.OutOrStdout(), output, append([]v1alpha1.RevisionStatus{}, stack.Status.History...))
			}
			byCluster, err := hubclient.ListBindings(command.Context(), hub, client.ObjectKeyFromObject(stack))
			if err != nil {
				return err
			}
			return printHistory(command.OutOrStdout(), stack.Status.History, byCluster)
		},
	}
	addOutputFlag(command, &output)
	return command
}

// printHistory prints the oldest revision first, as kubectl does.
func printHistory(out io.Writer, history []v1alpha1.RevisionStatus, byCluster map[string]*v1alpha1.StackBinding) error {
	clustersByHash := map[string][]string{}
	for _, cluster := range slices.Sorted(maps.Keys(byCluster)) {
		if assignment := byCluster[cluster].Spec.Assignment; assignment != nil {
			clustersByHash[assignment.Revision] = append(clustersByHash[assignment.Revision], cluster)
		}
	}
	table := printers.GetNewTabWriter(out)
	hasSources := slices.ContainsFunc(history, func(entry v1alpha1.RevisionStatus) bool { return entry.Sources != nil })
	header := []string{"REVISION", "HASH", "AGE", "OUTCOME", "CLUSTERS"}
	if hasSources {
		header = append(header, "SOURCES")
	}
	hasCauses := slices.ContainsFunc(history, func(entry v1alpha1.RevisionStatus) bool { return entry.ChangeCause != "" })
	if hasCauses {
		header = append(header, "CHANGE-CAUSE")
	}
	printRow(table, header...)
	for _, entry := range slices.Backward(history) {
		row := []string{
			strconv.FormatInt(entry.Number, 10),
			entry.Revision,
			duration.HumanDuration(time.Since(entry.Created.Time)),
			cmp.Or(string(entry.Outcome), "-"),
			cmp.Or(text.List(clustersByHash[entry.Revision]), "-"),
		}
		if hasSources {
			row = append(row, describeSources(entry.Sources))
		}
		if hasCauses {
			row = append(row, cmp.Or(entry.ChangeCause, "-"))
		}
		printRow(table, row...)
	}
	return table.Flush()
}

// describeSources returns a text such as "app: main@sha1:1a2b3c4d5e6f, db: postgresql 16.4.2".
func describeSources(sources *v1alpha1.RevisionSources) string {
	if sources == nil {
		return "-"
	}
	var all []string
	for _, source := range sources.Members {
		// A tag such as latest says nothing without the digest.
		identity := source.Commit
		if source.Name == "" {
			identity = cmp.Or(identity, source.Digest)
		}
		words := []string{source.Member + ":", source.Name, source.Version, longHash.ReplaceAllString(identity, "$1")}
		all = append(all, strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " "))
	}
	return strings.Join(all, ", ")
}
