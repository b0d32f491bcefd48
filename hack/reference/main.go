// Command reference prints the manual of fedstackctl, in Markdown.
package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"fedstack.io/fedstack/internal/cli"
)

func main() {
	root := cli.New("fedstackctl")
	fmt.Printf(`# fedstackctl

<!-- Generated from the program's own help by "make generate". -->

Every verb takes kubectl's flags for reaching the hub, such as %s, and
%s. On your PATH as %s, the program runs as %s.
Output has colour only on a terminal, and none with %s set.
`, "`--kubeconfig`, `--context` and `-n`", "`--kubefed-namespace`", "`kubectl-fedstack`", "`kubectl fedstack`", "`NO_COLOR`")
	for _, verb := range root.Commands() {
		describe(verb)
	}
}

func describe(verb *cobra.Command) {
	fmt.Printf("\n## %s\n\n```\n%s\n```\n\n%s\n\n```sh\n%s\n```\n", strings.TrimPrefix(verb.CommandPath(), "fedstackctl "), verb.UseLine(),
		strings.TrimSpace(cmp.Or(verb.Long, verb.Short+".")), strings.TrimSpace(strings.ReplaceAll(verb.Example, "\n  ", "\n")))
	if verb.HasAvailableLocalFlags() {
		fmt.Printf("\n```\n%s```\n", verb.LocalFlags().FlagUsages())
	}
	for _, below := range verb.Commands() {
		if below.Example != "" {
			describe(below)
		}
	}
}
