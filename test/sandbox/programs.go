package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"fedstack.io/fedstack/internal/agent"
	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/cli/install"
)

// ProgramsEnv names a folder, by its absolute path, whose programs run in place of the checkout's. It shows whether a spec
// fails on another commit. The folder needs fedstack-renderer only for specs with charts or artifacts.
const ProgramsEnv = "SANDBOX_PROGRAMS"

// Programs says where a fleet's binaries are. Several fleets may share them.
type Programs struct {
	// ControlPlane is the folder of etcd, kube-apiserver, kube-controller-manager and kubectl.
	ControlPlane string
	// FedStack is the folder of fedstack-controller, fedstackctl, fedstack-renderer and fedstack-agent.
	FedStack string
	// Controller is the program that StartController runs.
	Controller string
	// Agent is the program that StartAgent runs. If it is empty, that is the one in FedStack.
	Agent string
}

// BuildPrograms finds the control plane, and builds FedStack's programs into the bin folder of dir.
func BuildPrograms(ctx context.Context, dir string, progress io.Writer) (Programs, error) {
	root, err := moduleRoot(ctx)
	if err != nil {
		return Programs{}, err
	}
	bin := filepath.Join(dir, "bin")
	programs := Programs{FedStack: bin, Controller: filepath.Join(bin, install.ControllerName)}
	if programs.ControlPlane, err = findControlPlane(ctx, root, progress); err != nil {
		return Programs{}, err
	}
	if prebuilt := os.Getenv(ProgramsEnv); prebuilt != "" {
		fmt.Fprintf(progress, "Using the programs in %s\n", prebuilt)
		return programs, linkPrebuilt(prebuilt, bin)
	}
	return programs, withProgress(progress, "Building FedStack's programs", goBuild(ctx, root, bin, "./cmd/..."))
}

// UseShortTimers builds the programs in test/cmd into dir, and makes them the controller and the agent. It does
// nothing if ProgramsEnv is set.
func (p *Programs) UseShortTimers(ctx context.Context, dir string, progress io.Writer) error {
	if os.Getenv(ProgramsEnv) != "" {
		return nil
	}
	bin := filepath.Join(dir, "short-timers")
	p.Controller, p.Agent = filepath.Join(bin, install.ControllerName), filepath.Join(bin, agent.DefaultName)
	build := goBuild(ctx, "", bin, "fedstack.io/fedstack/test/cmd/...")
	if err := withProgress(progress, "Building the programs with short timers", build); err != nil {
		return err
	}
	// The controller looks for the renderer beside itself.
	err := os.Symlink(filepath.Join(p.FedStack, renderer.ProgramName), filepath.Join(bin, renderer.ProgramName))
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// UseKubernetes replaces the control plane with one release from conda-forge.
func (p *Programs) UseKubernetes(ctx context.Context, version string, progress io.Writer) (err error) {
	p.ControlPlane, err = fromConda(ctx, version, progress)
	return err
}

func linkPrebuilt(prebuilt, bin string) error {
	// Each suite runs in its own folder, so a relative path would mean something else to each.
	if !filepath.IsAbs(prebuilt) {
		return fmt.Errorf("%s must be an absolute path, not %q", ProgramsEnv, prebuilt)
	}
	for _, program := range []string{install.ControllerName, "fedstackctl"} {
		if _, err := exec.LookPath(filepath.Join(prebuilt, program)); err != nil {
			return fmt.Errorf("%s: %w", ProgramsEnv, err)
		}
	}
	return os.Symlink(prebuilt, bin)
}

// goBuild leaves out debug information, which takes most of the linker's time.
func goBuild(ctx context.Context, module, bin, packages string) *exec.Cmd {
	return goCommand(ctx, module, "build", "-ldflags=-s -w", "-o", bin+string(filepath.Separator), packages)
}

// Tool builds a program that a module under hack/tools pins, and returns its path.
func (f *Fleet) Tool(ctx context.Context, module, name string) (string, error) {
	dir := filepath.Join(f.Root, "bin", "tools")
	build := goBuild(ctx, filepath.Join(f.Root, "hack", "tools", module), dir, "tool")
	// The race detector is for FedStack's own programs.
	build.Env = append(os.Environ(), "GOFLAGS=-buildvcs=false")
	return filepath.Join(dir, name), withProgress(f.options.Progress, "Building "+name, build)
}
