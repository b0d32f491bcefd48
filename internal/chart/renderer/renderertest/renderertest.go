// Package renderertest gives unit tests a real fedstack-renderer.
package renderertest

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"fedstack.io/fedstack/internal/chart/renderer"
)

// build asks Go for the program as a tool of the module, which it keeps in its build cache. Only a change costs a link.
var build = sync.OnceValues(func() (string, error) {
	_, thisFile, _, _ := runtime.Caller(0)
	directory := filepath.Dir(thisFile)
	// go test caches a result until a file that the test read changes, and no test links the engine.
	if _, err := os.ReadDir(filepath.Join(directory, "..", "..", "engine")); err != nil {
		return "", err
	}
	var stderr bytes.Buffer
	command := exec.Command("go", "tool", "-n", "fedstack-renderer")
	command.Dir, command.Env, command.Stderr = directory, environment, &stderr
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, &stderr)
	}
	return strings.TrimSpace(string(output)), nil
})

// environment is read before any test can change HOME or PATH.
var environment = os.Environ()

// Program returns the path of a fedstack-renderer that is built from this checkout.
func Program(tb testing.TB) string {
	tb.Helper()
	program, err := build()
	if err != nil {
		tb.Fatalf("building fedstack-renderer: %v", err)
	}
	return program
}

// Pool returns a pool with the default limits, which is closed when the test ends.
func Pool(tb testing.TB) *renderer.Pool {
	tb.Helper()
	pool := renderer.NewPool(renderer.Options{Program: Program(tb)})
	tb.Cleanup(pool.Close)
	return pool
}

// AddToPath puts the program on PATH until the test ends, for code that makes a pool of its own.
func AddToPath(tb testing.TB) {
	tb.Helper()
	tb.Setenv("PATH", filepath.Dir(Program(tb))+string(os.PathListSeparator)+os.Getenv("PATH"))
}
