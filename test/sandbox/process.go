package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	startTimeout = 5 * time.Minute
	stopTimeout  = 10 * time.Second
	pollInterval = 150 * time.Millisecond
	loggedLines  = 15
)

// Process is a server that the sandbox has started.
type Process struct {
	command *exec.Cmd
	log     string
	exited  chan struct{}
}

// startProcess runs a program with env added to its environment, and appends its output to a log. It releases the
// ports when the program ends or fails to start.
func startProcess(log string, ports []Port, env []string, program string, args ...string) (_ *Process, err error) {
	defer func() {
		if err != nil {
			releasePorts(ports)
		}
	}()
	file, err := os.OpenFile(log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	p := &Process{command: exec.Command(program, args...), log: log, exited: make(chan struct{})} //nolint:noctx // It runs until it is stopped.
	p.command.Env = append(os.Environ(), env...)
	p.command.Stdout, p.command.Stderr = file, file
	p.command.SysProcAttr = childAttributes()
	if err := p.command.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.command.Wait() // Every server ends by a signal, so the error says nothing.
		releasePorts(ports)
		close(p.exited)
	}()
	return p, nil
}

// awaitReady waits until ready returns true, and gives up at once if the process ends.
func (p *Process) awaitReady(ctx context.Context, ready func(context.Context) bool) error {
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

// Stop sends a signal, and kills the process if that does not end it. p may be nil.
func (p *Process) Stop(signal syscall.Signal) {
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

// Usage is the resources that a process has used so far.
type Usage struct {
	CPU time.Duration
	// PeakMemory is the highest resident size, in bytes.
	PeakMemory int64
}

// Usage reads /proc, so it works on Linux only.
func (p *Process) Usage() (usage Usage, err error) {
	dir := fmt.Sprint("/proc/", p.command.Process.Pid)
	threads, err := filepath.Glob(dir + "/task/*/schedstat")
	for _, thread := range threads {
		var running time.Duration
		if counts, err := os.ReadFile(thread); err == nil {
			_, _ = fmt.Sscan(string(counts), &running) // The thread may have ended.
		}
		usage.CPU += running
	}
	status, readErr := os.ReadFile(dir + "/status")
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, scanErr := fmt.Sscan(peak, &usage.PeakMemory)
	usage.PeakMemory <<= 10
	return usage, cmp.Or(err, readErr, scanErr)
}

// Signal sends a signal, and does not wait.
func (p *Process) Signal(signal syscall.Signal) error { return p.command.Process.Signal(signal) }

// Exited is closed once the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// HasExited reports whether the process has ended.
func (p *Process) HasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}
