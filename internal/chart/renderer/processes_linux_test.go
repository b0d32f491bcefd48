package renderer_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/chart/renderer/renderertest"
)

// statusOf returns the parent of a process that has not ended.
func statusOf(pid int) (parent int, running bool) {
	stat, _ := os.ReadFile(fmt.Sprint("/proc/", pid, "/stat"))
	_, rest, _ := strings.Cut(string(stat), ") ")
	var state string
	_, err := fmt.Sscan(rest, &state, &parent)
	return parent, err == nil && state != "Z"
}

func childrenOf(parent int) (children []int) {
	directories, _ := filepath.Glob("/proc/[0-9]*")
	for _, directory := range directories {
		var pid int
		_, _ = fmt.Sscan(filepath.Base(directory), &pid)
		if found, running := statusOf(pid); running && found == parent {
			children = append(children, pid)
		}
	}
	return children
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	err := wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return done(), nil })
	if err != nil {
		t.Fatalf("waiting until %s: %v", what, err)
	}
}

func TestChildrenAreKeptForOneTenantEach(t *testing.T) {
	pool := renderertest.Pool(t)
	children := func() []int { return childrenOf(os.Getpid()) }
	renderFor := func(tenant string) []int {
		request := requestFor(chartPrinting("a"), "")
		request.Tenant = tenant
		mustRender(t, pool, request, nil)
		return children()
	}
	if got := children(); len(got) != 0 {
		t.Fatalf("an unused pool has the children %v", got)
	}
	first := renderFor("a")
	if again := renderFor("a"); len(first) != 1 || !slices.Equal(first, again) {
		t.Fatalf("one tenant's renders ran in %v and %v", first, again)
	}
	if environment, err := os.ReadFile(fmt.Sprint("/proc/", first[0], "/environ")); err != nil || len(environment) > 0 {
		t.Errorf("the child has %d bytes of environment (%v)", len(environment), err)
	}
	for i := 2; i <= 10; i++ {
		if got := renderFor(fmt.Sprint("tenant-", i)); len(got) != min(i, 8) {
			t.Fatalf("%d tenants have %d children", i, len(got))
		}
	}
	pool.Close()
	if _, err := pool.RenderChart(t.Context(), requestFor(chartPrinting("a"), ""), nil); err == nil || len(children()) != 0 {
		t.Errorf("a closed pool gave %v, and has the children %v", err, children())
	}
}

func TestIdleChildrenStop(t *testing.T) {
	pool := poolWith(t, renderer.Options{IdleTimeout: 50 * time.Millisecond})
	for range 2 {
		mustRender(t, pool, requestFor(chartPrinting("a"), ""), nil)
		eventually(t, "the child has stopped", func() bool { return len(childrenOf(os.Getpid())) == 0 })
	}
}

func TestAKilledChildIsNotTheChartsFault(t *testing.T) {
	pool := renderertest.Pool(t)
	request := requestFor(chartPrinting(askSecret), "")
	_, err := pool.RenderChart(t.Context(), request, func(context.Context, renderer.LookupRequest) (json.RawMessage, error) {
		return []byte("{}"), syscall.Kill(childrenOf(os.Getpid())[0], syscall.SIGKILL)
	})
	if _, blamesChart := errors.AsType[*renderer.Error](err); err == nil || blamesChart || !strings.Contains(err.Error(), "signal: killed") {
		t.Errorf("got %v", err)
	}
	mustRender(t, pool, request, nil)
}

func TestALoopingChildDiesWithItsParent(t *testing.T) {
	const programEnv = "PARENT_OF_RENDERER"
	if program := os.Getenv(programEnv); program != "" {
		request := requestFor(chartPrinting(askSecret+loop), "")
		_, err := renderer.NewPool(renderer.Options{Program: program}).RenderChart(t.Context(), request, func(context.Context, renderer.LookupRequest) (json.RawMessage, error) {
			fmt.Println("rendering")
			return []byte("{}"), nil
		})
		t.Fatalf("the loop ended: %v", err)
	}
	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), programEnv+"="+renderertest.Program(t))
	stdout, err := parent.StdoutPipe()
	if err := errors.Join(err, parent.Start()); err != nil {
		t.Fatal(err)
	}
	if line, err := bufio.NewReader(stdout).ReadString('\n'); line != "rendering\n" {
		t.Fatalf("the parent said %q (%v)", line, err)
	}
	child := childrenOf(parent.Process.Pid)[0]
	eventually(t, "the child loops", func() bool {
		stat, _ := os.ReadFile(fmt.Sprint("/proc/", child, "/stat"))
		const userTimeField, ticks = 13, 30
		var used int
		_, _ = fmt.Sscan(strings.Fields(string(stat))[userTimeField], &used)
		return used > ticks
	})
	if err := parent.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = parent.Wait()
	eventually(t, "the child has ended", func() bool {
		_, running := statusOf(child)
		return !running
	})
}
