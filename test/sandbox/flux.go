package sandbox

import (
	"context"
	"os"
	"path/filepath"
)

// StartFlux puts the CRDs of Flux's source-controller on the hub, and runs that controller on loopback, as an
// administrator. The caller stops it.
func (f *Fleet) StartFlux(ctx context.Context) (*Process, error) {
	program, err := f.Tool(ctx, "flux", "source-controller")
	if err != nil {
		return nil, err
	}
	source, err := output(goCommand(ctx, filepath.Join(f.Root, "hack", "tools", "flux"), "list", "-m", "-f", "{{.Dir}}", "github.com/fluxcd/source-controller"))
	if err != nil {
		return nil, err
	}
	crds := filepath.Join(source, "config", "crd", "bases")
	if _, err := f.Run(ctx, "", "kubectl", "apply", "--server-side", "-f", crds); err != nil {
		return nil, err
	}
	if _, err := f.Run(ctx, "", "kubectl", "wait", "--for=condition=Established", "-f", crds); err != nil {
		return nil, err
	}
	storage := filepath.Join(f.Dir, "flux")
	if err := os.MkdirAll(storage, 0o750); err != nil {
		return nil, err
	}
	ports, err := reservePorts(ctx, 3)
	if err != nil {
		return nil, err
	}
	health, artifacts := ports[0].Address(), ports[1].Address()
	started, err := startProcess(filepath.Join(f.Dir, "flux.log"), ports, []string{"KUBECONFIG=" + f.Kubeconfig}, program,
		"--health-addr="+health, "--metrics-addr="+ports[2].Address(), "--storage-addr="+artifacts, "--storage-adv-addr="+artifacts, "--storage-path="+storage)
	if err != nil {
		return nil, err
	}
	return started, started.awaitReady(ctx, func(ctx context.Context) bool { return respondsOK(ctx, "http://"+health+"/readyz") })
}
