// Command fedstack-renderer renders charts and builds kustomizations for fedstack-controller and fedstackctl, which start it.
package main

import (
	"fmt"
	"os"
	"strconv"
	_ "time/tzdata" // Templates can name time zones, and the image has no files for them.

	"fedstack.io/fedstack/internal/chart/engine"
	"fedstack.io/fedstack/internal/chart/protocol"
	"fedstack.io/fedstack/internal/util/version"
)

const usage = `fedstack-renderer renders charts and builds kustomizations for fedstack-controller and fedstackctl.
They start it when they need it, so keep it in their directory or on PATH.

Usage:
  fedstack-renderer --version
`

func main() {
	switch args := os.Args[1:]; {
	case len(args) == 2 && args[0] == protocol.ServeCommand:
		fmt.Fprintln(os.Stderr, "error:", serve(args[1]))
		os.Exit(1)
	case len(args) == 1 && (args[0] == "--version" || args[0] == "version"):
		fmt.Println(version.String())
	case len(args) == 1 && (args[0] == "--help" || args[0] == "-h"):
		fmt.Print(usage)
	default:
		fmt.Fprint(os.Stderr, usage)
		os.Exit(2)
	}
}

// serve returns only if it fails.
func serve(memoryLimit string) error {
	bytes, err := strconv.ParseUint(memoryLimit, 10, 63)
	if err != nil {
		return fmt.Errorf("reading the memory limit: %w", err)
	}
	return engine.Serve(bytes)
}
