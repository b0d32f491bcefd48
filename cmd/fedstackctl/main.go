// Command fedstackctl installs FedStack on a hub and works with its clusters. Under the name
// kubectl-fedstack it is a kubectl plugin.
package main

import (
	"fmt"
	"os"

	"github.com/go-logr/logr"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"fedstack.io/fedstack/internal/cli"
)

func main() {
	log.SetLogger(logr.Discard())
	if err := cli.New(os.Args[0]).Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}
