package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cli/terminal"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/view/stackstatus"
)

// stalledGracePeriod is how long a stack may be Stalled before wait gives up. It outlasts a transient rejection by a
// cluster, and the time until the status reflects a retry.
const stalledGracePeriod = 10 * time.Second

// rootCauseInterval is how often the display looks for a root cause in other stacks, which takes all their bindings.
const rootCauseInterval = 5 * time.Second

const defaultWaitTimeout = 5 * time.Minute

var errStalled = errors.New("the stack is stalled")

func newWait(g *globals) *cobra.Command {
	var timeout time.Duration
	var output string
	command := &cobra.Command{
		Use:   "wait STACK",
		Short: "Wait until a stack is ready, and print its progress",
		Long: `Wait until the latest spec of a stack is ready in its clusters, and print each change of its status. On a
terminal, one summary is redrawn instead: the clusters by state, and what blocks them. With --output,
print only the result, as the status command does.

The exit code is 0 once the stack is ready. It is 1, and the root cause is printed, if the timeout
expires or if the stack's Stalled condition has been true for ten seconds.`,
		Example: `  # Deploy from a pipeline, and fail the job if the stack does not become ready
  kubectl apply -f shop.yaml && fedstackctl wait shop -n shop --timeout 10m`,
		Args:              exactArgs(1),
		ValidArgsFunction: g.completeStackName,
		RunE: func(command *cobra.Command, args []string) error {
			return g.waitUntilReady(command, args[0], timeout, output)
		},
	}
	command.Flags().DurationVar(&timeout, "timeout", defaultWaitTimeout, "How long to wait. With 0, check once and do not wait.")
	addOutputFlag(command, &output)
	return command
}

// waitUntilReady prints progress, or if there is an output format, only the last report.
func (g *globals) waitUntilReady(command *cobra.Command, name string, timeout time.Duration, output string) error {
	if err := checkDocumentFormat(output); err != nil {
		return err
	}
	ctx := command.Context()
	stack, hub, err := g.loadStack(ctx, name)
	if err != nil {
		return err
	}
	waiter := newReadyWaiter(command, hub, client.ObjectKeyFromObject(stack))
	if output == "" {
		return waiter.wait(ctx, timeout)
	}
	waiter.out, waiter.screenSize = io.Discard, nil
	waitErr := waiter.wait(ctx, timeout)
	report, err := getReport(ctx, hub, waiter.key, "")
	if err == nil {
		err = printStructured(command.OutOrStdout(), output, report)
	}
	return cmp.Or(waitErr, err)
}

// readyWaiter prints the progress of one stack until it is ready.
type readyWaiter struct {
	hub         client.WithWatch
	key         client.ObjectKey
	out, errOut io.Writer
	// screenSize is nil unless out is a terminal.
	screenSize func() terminal.Size

	started        time.Time
	lastNotStalled time.Time
	lastProgress   string
	lastRootCause  time.Time
	// summaryAtRootCause shows when a cluster has moved on, and the root cause may no longer hold.
	summaryAtRootCause v1alpha1.Summary
	// progress is the latest that is known, and shown is a copy for the goroutine that draws it.
	progress waitProgress
	shown    atomic.Pointer[waitProgress]
}

func newReadyWaiter(command *cobra.Command, hub client.WithWatch, key client.ObjectKey) *readyWaiter {
	w := &readyWaiter{hub: hub, key: key, out: command.OutOrStdout(), errOut: command.ErrOrStderr()}
	if terminal.IsTerminal(w.out) {
		w.screenSize = func() terminal.Size { return terminal.SizeOf(w.out) }
	}
	return w
}

func (w *readyWaiter) wait(ctx context.Context, timeout time.Duration) error {
	w.started = time.Now()
	w.lastNotStalled = w.started
	watchCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	stopDisplay := w.startDisplay()
	// The reads use ctx, so that they work with a timeout of 0, and after the timeout has expired.
	err := watchStack(watchCtx, w.hub, w.key, func() (bool, error) { return w.check(ctx) })
	stopDisplay()
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return w.explainFailure(ctx, fmt.Sprintf("is not ready after %s", timeout))
	case errors.Is(err, errStalled):
		return w.explainFailure(ctx, "is stalled")
	case err == nil:
		status := w.progress.stack.Status
		fmt.Fprintf(w.out, "stack %s is ready in %s clusters at revision %d\n", w.key.Name, status.ReadyClusters, status.Revision)
	}
	return err
}

func (w *readyWaiter) startDisplay() (stop func()) {
	if w.screenSize == nil {
		return func() {}
	}
	w.show()
	display := terminal.StartDisplay(w.out, w.screenSize, func(room terminal.Size) []string {
		return w.shown.Load().lines(terminal.For(w.out), room, time.Since(w.started))
	})
	return func() {
		w.progress.ended = true
		w.show()
		display.Stop()
	}
}

func (w *readyWaiter) show() { w.shown.Store(new(w.progress)) }

func (w *readyWaiter) check(ctx context.Context) (done bool, err error) {
	defer w.show()
	stack := &v1alpha1.FederatedStack{}
	err = w.hub.Get(ctx, w.key, stack)
	if apierrors.IsNotFound(err) {
		return false, fmt.Errorf("stack %s was deleted before it became ready", w.key.Name)
	}
	if err != nil {
		// A hub that restarts is no reason to fail a pipeline.
		w.progress.hubError = fmt.Sprintf("cannot read stack %s, and will try again: %v", w.key.Name, err)
		if w.screenSize == nil {
			printWarning(w.errOut, w.progress.hubError)
		}
		return false, nil
	}
	w.progress.stack, w.progress.hubError = stack, ""
	ready, observed := stackstatus.ReadyCondition(stack)
	if w.screenSize != nil {
		w.updateRootCause(ctx)
	} else if observed {
		w.printProgress(ready, stack.Status.ReadyClusters)
	}
	stalled := observed && meta.IsStatusConditionTrue(stack.Status.Conditions, v1alpha1.ConditionStalled)
	if !stalled {
		w.lastNotStalled = time.Now()
	}
	if time.Since(w.lastNotStalled) > stalledGracePeriod {
		return false, errStalled
	}
	return ready.Status == metav1.ConditionTrue, nil
}

// updateRootCause follows the waits of the stack's clusters. If it cannot, the status still says what they wait for.
func (w *readyWaiter) updateRootCause(ctx context.Context) {
	if w.progress.stack.Status.Summary.Waiting == 0 {
		w.progress.rootCause = ""
		return
	}
	if time.Since(w.lastRootCause) < rootCauseInterval {
		if w.progress.stack.Status.Summary != w.summaryAtRootCause {
			w.progress.rootCause = ""
		}
		return
	}
	w.show()
	report, _ := getReport(ctx, w.hub, w.key, "")
	w.progress.rootCause, w.lastRootCause = describeAdditionalCause(report), time.Now()
	w.summaryAtRootCause = w.progress.stack.Status.Summary
}

func describeAdditionalCause(report stackstatus.Report) string {
	cause, clusters, found := report.AdditionalCause()
	if !found {
		return ""
	}
	return fmt.Sprintf("root cause in %s: %s", text.List(clusters), formatCause(cause))
}

// printProgress prints a line with the elapsed time, unless it would repeat the last one.
func (w *readyWaiter) printProgress(ready metav1.Condition, readyClusters string) {
	progress := text.Line(ready.Reason) + " " + text.Line(readyClusters+" "+ready.Message)
	if progress == w.lastProgress {
		return
	}
	w.lastProgress = progress
	fmt.Fprintf(w.out, "%5s  %s\n", time.Since(w.started).Round(time.Second), progress)
}

// explainFailure returns an error with the stack's message, and with the root cause if the message does not cover that.
func (w *readyWaiter) explainFailure(ctx context.Context, outcome string) error {
	report, err := getReport(ctx, w.hub, w.key, "")
	if err != nil {
		return fmt.Errorf("stack %s %s, and its status cannot be read: %w", w.key.Name, outcome, err)
	}
	explanation := text.Line(report.Message)
	if cause := describeAdditionalCause(report); cause != "" {
		explanation += "\n" + cause
	}
	return fmt.Errorf("stack %s %s: %s\nfor details, run: fedstackctl status %s -n %s", w.key.Name, outcome, explanation, w.key.Name, w.key.Namespace)
}
