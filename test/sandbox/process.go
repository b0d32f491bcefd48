package sandbox

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	startTimeout = 2 * time.Minute
	stopTimeout  = 10 * time.Second
	pollInterval = 50 * time.Millisecond
	loggedLines  = 15
)

// process is a server that the sandbox has started.
type process struct {
	command *exec.Cmd
	log     string
	exited  chan struct{}
}

func startProcess(log, program string, args ...string) (*process, error) {
	file, err := os.OpenFile(log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	p := &process{command: exec.Command(program, args...), log: log, exited: make(chan struct{})} //nolint:noctx // It runs until it is stopped.
	p.command.Stdout, p.command.Stderr = file, file
	p.command.SysProcAttr = childAttributes()
	if err := p.command.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.command.Wait() // Every one ends by a signal.
		close(p.exited)
	}()
	return p, nil
}

// await waits until ready holds, and gives up at once if the process ends.
func (p *process) await(ctx context.Context, ready func(context.Context) bool) error {
	err := wait.PollUntilContextTimeout(ctx, pollInterval, startTimeout, true, func(ctx context.Context) (bool, error) {
		select {
		case <-p.exited:
			return false, fmt.Errorf("it ended with %s", p.command.ProcessState)
		default:
			return ready(ctx), nil
		}
	})
	if err == nil {
		return nil
	}
	logged, _ := os.ReadFile(p.log)
	lines := strings.Split(string(logged), "\n")
	return fmt.Errorf("%s did not start: %w\n%s", p.command.Path, err, strings.Join(lines[max(0, len(lines)-loggedLines):], "\n"))
}

// stop sends a signal, and kills the process if that does not end it. p may be nil.
func (p *process) stop(signal syscall.Signal) {
	if p == nil {
		return
	}
	_ = p.command.Process.Signal(signal) // It may have ended already.
	select {
	case <-p.exited:
	case <-time.After(stopTimeout):
		_ = p.command.Process.Kill()
		<-p.exited
	}
}

// freePorts returns distinct loopback ports that nothing listens on.
func freePorts(ctx context.Context, count int) ([]int, error) {
	ports := make([]int, count)
	for i := range ports {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		address, _ := listener.Addr().(*net.TCPAddr)
		ports[i] = address.Port
	}
	return ports, nil
}
