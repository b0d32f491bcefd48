package renderer

import (
	"bufio"
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"os/exec"
	"strconv"
	"time"

	"fedstack.io/fedstack/internal/chart/protocol"
)

const (
	startTimeout = 30 * time.Second
	// stderrBytes is enough for the lines in which Go's runtime says why it gave up.
	stderrBytes = 4096
	// goFatalStatus is the exit status with which it does so.
	goFatalStatus = 2
)

// child is one fedstack-renderer process. It serves one tenant, and one request at a time.
type child struct {
	tenant  string
	command *exec.Cmd
	stdout  *bufio.Reader
	encoder *gob.Encoder
	decoder *gob.Decoder
	greeted bool
	// stderr may be read once exited is closed.
	stderr prefixBuffer
	exited chan struct{}
	// expiry runs while the child is idle.
	expiry *time.Timer
}

func startChild(options Options, tenant string) (*child, error) {
	program, err := options.program()
	if err != nil {
		return nil, err
	}
	//nolint:noctx // A child outlives the request that starts it.
	command := exec.Command(program, protocol.ServeCommand, strconv.FormatInt(options.MemoryLimit, 10))
	c := &child{tenant: tenant, command: command, exited: make(chan struct{})}
	command.Env = []string{}
	command.Stderr = &c.stderr
	command.WaitDelay = time.Second
	stdin, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, fmt.Errorf("starting %s: %w", ProgramName, err)
	}
	go func() {
		_ = command.Wait() // ProcessState has the outcome.
		close(c.exited)
	}()
	c.stdout = bufio.NewReaderSize(stdout, 64<<10)
	c.encoder, c.decoder = gob.NewEncoder(stdin), gob.NewDecoder(c.stdout)
	return c, nil
}

// greet checks that a new child speaks this version of the protocol.
func (c *child) greet(ctx context.Context) error {
	if c.greeted {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	keep := context.AfterFunc(ctx, c.stop)
	line, err := c.stdout.ReadSlice('\n')
	switch {
	case !keep():
		return fmt.Errorf("starting %s: %w", c.command.Path, ctx.Err())
	case err != nil:
		c.stop()
		return fmt.Errorf("%s ended at its start (%s): %s", c.command.Path, c.command.ProcessState, installHint)
	case string(line) != protocol.Greeting:
		return fmt.Errorf("%s is from another version of FedStack: install the matching one: %s", c.command.Path, installHint)
	}
	c.greeted = true
	return nil
}

// stop kills the process, and waits until it is gone.
func (c *child) stop() {
	_ = c.command.Process.Kill() // It may have exited.
	<-c.exited
}

func (c *child) hasExited() bool {
	select {
	case <-c.exited:
		return true
	default:
		return false
	}
}

// causeOfDeath explains why a child stopped answering. It never quotes stderr, which could show a secret value.
func (c *child) causeOfDeath(subject string, memoryLimit int64) error {
	c.stop()
	wrote := func(text string) bool { return bytes.Contains(c.stderr.content, []byte(text)) }
	status := c.command.ProcessState.ExitCode()
	// The kernel refuses whichever mapping comes next, so Go's runtime can give up in any place, and with many words.
	runtimeGaveUp := status == goFatalStatus && !wrote("panic: ") && !wrote("SIGQUIT")
	switch {
	case wrote("fatal error: stack overflow"):
		return limitExceeded("%s recursed too deeply: the limit is %s of stack", subject, protocol.MiB(protocol.MaxStackBytes))
	case status == protocol.ExitOutOfMemory, runtimeGaveUp:
		return limitExceeded("%s needed more than the limit of %s of memory", subject, protocol.MiB(memoryLimit))
	}
	return fmt.Errorf("%s ended unexpectedly (%s)", ProgramName, c.command.ProcessState)
}

// prefixBuffer keeps the first stderrBytes that are written to it.
type prefixBuffer struct{ content []byte }

func (b *prefixBuffer) Write(data []byte) (int, error) {
	b.content = append(b.content, data[:min(len(data), stderrBytes-len(b.content))]...)
	return len(data), nil
}
