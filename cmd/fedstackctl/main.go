// Command fedstackctl installs FedStack on a hub and works with its clusters. Under the name
// kubectl-fedstack it is a kubectl plugin.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"fedstack.io/fedstack/internal/cli"
)

func main() {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	command := cli.New(os.Args[0])
	// kubectl asks a program of this name for its plugin's completions.
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl_complete-") {
		command.SetArgs(append([]string{cobra.ShellCompRequestCmd}, os.Args[1:]...))
	}
	err := command.Execute()
	if err == nil {
		return
	}
	exit := &cli.ExitError{Code: 1, Err: err}
	if errors.As(err, &exit); exit.Err != nil {
		fmt.Fprintln(os.Stderr, "error:", exit.Err)
	}
	os.Exit(exit.Code)
}
