package cli

import (
	"cmp"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestEveryVerbHasAnExampleThatUsesItsOwnFlags(t *testing.T) {
	var check func(*cobra.Command)
	check = func(verb *cobra.Command) {
		if !strings.Contains(verb.Example, verb.CommandPath()) {
			t.Errorf("%s has no example", verb.CommandPath())
		}
		for _, below := range verb.Commands() {
			if verb.Name() != "completion" {
				check(below)
			}
		}
		for _, line := range regexp.MustCompile(verb.CommandPath()+` [^|&>)\n]*`).FindAllString(verb.Example, -1) {
			found, flags, err := New("fedstackctl").Find(strings.Fields(line)[1:])
			if err := cmp.Or(err, found.ParseFlags(flags)); err != nil {
				t.Errorf("%s: %v", line, err)
			}
		}
	}
	for _, verb := range New("fedstackctl").Commands() {
		check(verb)
	}
}

func TestUsageErrorsSayWhatToDo(t *testing.T) {
	for line, want := range map[string]string{
		"status a b":                      "got 2 arguments, but the usage is: fedstackctl status [STACK] [flags]",
		"rollout undo a b":                "got 2 arguments, but the usage is: fedstackctl rollout undo STACK [flags]",
		"wait My_App":                     `"My_App" is not a valid stack name: use only lowercase letters, digits, dashes and dots`,
		"suspend":                         "nothing to suspend: name a stack, a cluster with --cluster, or both",
		"graph app -A":                    errStackInAllNamespaces,
		"status app -A":                   errStackInAllNamespaces,
		"render --cluster eu":             "no stack was given: name one on the hub, or pass a file with -f",
		"render app":                      "no cluster was given: name one with --cluster",
		"render app --cluster eu -o wide": `--output must be json or yaml, not "wide"`,
		"graph app -o png":                `--output must be dot, mermaid or json, not "png"`,
		"version -o wide":                 `--output must be json or yaml, not "wide"`,
		"init -o yaml":                    "--output works only together with --dry-run",
		"init --dry-run=server":           `invalid argument "server" for "--dry-run" flag: it must be true, false, client or none`,
		"create app -f - --dry-run":       "a new stack needs a placement: add --clusters or --cluster-selector",
		"federate configmap":              "either give the kind and name of an object on the hub, or pass a file to -f",
		"enable":                          "either name a kind, or pass a file with an EnableTypeDirective to -f",
		"leftovers --delete -o json":      "--output and --delete cannot be used together",
	} {
		if got := offline(t, "", strings.Fields(line)...); got != "error: "+want {
			t.Errorf("%s\n got %s\nwant error: %s", line, got, want)
		}
	}
}
