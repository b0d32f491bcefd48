package sandbox

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
)

// LogAnnotation on a pod has lines that each of its containers prints, after one that says that it has started. Lines
// that are appended to it reach those who follow the log. A run that fails ends with its exit code.
const LogAnnotation = "sandbox.fedstack.io/log"

const logPollInterval = 100 * time.Millisecond

// logServer answers the API server's requests for logs. A log follows from the pod, so nothing has to be remembered.
type logServer struct{ pods corelisters.PodLister }

// containerRun is one life of a container.
type containerRun struct {
	number int32
	start  time.Time
	// end is nil while it runs.
	end *corev1.ContainerStateTerminated
}

// runOf picks the run that a kubelet would.
func runOf(status corev1.ContainerStatus, previous bool) (containerRun, error) {
	ended := func(number int32, end *corev1.ContainerStateTerminated) (containerRun, error) {
		return containerRun{number: number, start: end.StartedAt.Time, end: end}, nil
	}
	switch state, last := status.State, status.LastTerminationState.Terminated; {
	case state.Waiting != nil && last != nil:
		return ended(status.RestartCount, last)
	case previous && last != nil:
		return ended(status.RestartCount-1, last)
	case previous:
		return containerRun{}, fmt.Errorf("container %q has no previous run", status.Name)
	case state.Running != nil:
		return containerRun{number: status.RestartCount, start: state.Running.StartedAt.Time}, nil
	case state.Terminated != nil:
		return ended(status.RestartCount, state.Terminated)
	}
	return containerRun{}, fmt.Errorf("container %q is waiting to start", status.Name)
}

func (s logServer) read(r *http.Request) (run containerRun, lines []string, err error) {
	pod, err := s.pods.Pods(r.PathValue("namespace")).Get(r.PathValue("pod"))
	if err != nil {
		return run, nil, err
	}
	status := corev1.ContainerStatus{Name: r.PathValue("container")}
	for _, found := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if found.Name == status.Name {
			status = found
		}
	}
	if run, err = runOf(status, r.URL.Query().Get("previous") == "true"); err != nil {
		return run, nil, err
	}
	lines = []string{fmt.Sprintf("%s has started from %s, run %d", status.Name, status.Image, run.number+1)}
	for line := range strings.Lines(pod.Annotations[LogAnnotation]) {
		lines = append(lines, strings.TrimSuffix(line, "\n"))
	}
	if run.end != nil && run.end.ExitCode != 0 {
		lines = append(lines, fmt.Sprintf("fatal: %s, exit code %d", cmp.Or(run.end.Message, run.end.Reason), run.end.ExitCode))
	}
	return run, lines, nil
}

func (s logServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	first, lines, err := s.read(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	sent, since := 0, sinceOf(query)
	if tail, err := strconv.Atoi(query.Get("tailLines")); err == nil {
		sent = max(len(lines)-tail, 0)
	}
	for run := first; err == nil && run.number == first.number; run, lines, err = s.read(r) {
		for ; sent < len(lines); sent++ {
			switch written := first.start.Add(time.Duration(sent) * time.Microsecond); {
			case written.Before(since):
			case query.Get("timestamps") == "true":
				fmt.Fprintln(w, written.UTC().Format("2006-01-02T15:04:05.000000000Z"), lines[sent])
			default:
				fmt.Fprintln(w, lines[sent])
			}
		}
		if query.Get("follow") != "true" || run.end != nil || http.NewResponseController(w).Flush() != nil {
			return
		}
		select {
		case <-r.Context().Done():
			return
		case <-time.After(logPollInterval):
		}
	}
}

// sinceOf returns the zero time if a request is for lines of any age.
func sinceOf(query url.Values) time.Time {
	if seconds, err := strconv.Atoi(query.Get("sinceSeconds")); err == nil {
		return time.Now().Add(-time.Duration(seconds) * time.Second)
	}
	since, _ := time.Parse(time.RFC3339, query.Get("sinceTime"))
	return since
}
