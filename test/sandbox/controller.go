package sandbox

import (
	"context"
	"fmt"
	"path/filepath"
	"syscall"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/install"
)

const tokenLifetimeSeconds = 30 * 24 * 60 * 60

// Install sets FedStack up as a user would: init, the controller, and a join for each cluster.
func (f *Fleet) Install(ctx context.Context, controllerFlags ...string) error {
	if _, err := f.Run(ctx, "", "fedstackctl", "init"); err != nil {
		return err
	}
	for _, cluster := range f.Clusters {
		if _, err := f.Run(ctx, "", "fedstackctl", "join", cluster.Name); err != nil {
			return err
		}
	}
	return f.StartController(ctx, controllerFlags...)
}

// StartController runs fedstack-controller under its own ServiceAccount, with the RBAC that init
// gave it. It does nothing if the controller is running.
func (f *Fleet) StartController(ctx context.Context, flags ...string) error {
	if f.controller != nil {
		return nil
	}
	account := &corev1.ServiceAccount{}
	account.Namespace, account.Name = v1alpha1.DefaultSystemNamespace, install.ControllerName
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(tokenLifetimeSeconds))}}
	if err := f.Hub.Client.SubResource("token").Create(ctx, account, request); err != nil {
		return fmt.Errorf("getting a token for the controller: %w", err)
	}
	kubeconfig := filepath.Join(f.Dir, "controller.kubeconfig")
	if err := writeKubeconfig(kubeconfig, request.Status.Token, f.Hub); err != nil {
		return err
	}
	ports, err := freePorts(ctx, 1)
	if err != nil {
		return err
	}
	probes := fmt.Sprintf("127.0.0.1:%d", ports[0])
	flags = append([]string{"--kubeconfig=" + kubeconfig, "--health-probe-bind-address=" + probes}, flags...)
	if f.controller, err = startProcess(f.ControllerLog(), f.program(install.ControllerName), flags...); err != nil {
		return err
	}
	return f.controller.await(ctx, func(ctx context.Context) bool { return answers(ctx, "http://"+probes+"/readyz") })
}

// StopController shuts the controller down.
func (f *Fleet) StopController() {
	f.controller.stop(syscall.SIGTERM)
	f.controller = nil
}

// KillController ends the controller with no chance to finish anything.
func (f *Fleet) KillController() {
	f.controller.stop(syscall.SIGKILL)
	f.controller = nil
}

// ControllerLog is the file that the controller logs to.
func (f *Fleet) ControllerLog() string { return filepath.Join(f.Dir, "controller.log") }
