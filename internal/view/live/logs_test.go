package live

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"fedstack.io/fedstack/internal/kube/kubetest"
)

func TestWhichContainersAreRead(t *testing.T) {
	const (
		spec     = "spec: {initContainers: [{name: init}, {name: proxy, restartPolicy: Always}], containers: [{name: app}, {name: side}]}\n"
		running  = "state: {running: {}}"
		crashing = "state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 1}}"
		done     = "state: {terminated: {exitCode: 0}}"
		blocked  = "state: {waiting: {reason: PodInitializing}}"
	)
	pod := func(init, app, side string) string {
		return spec + fmt.Sprintf("status: {initContainerStatuses: [{name: init, %s}, {name: proxy, %s}], containerStatuses: [{name: app, %s}, {name: side, %s}]}", init, running, app, side)
	}
	for name, test := range map[string]struct {
		request   LogsRequest
		pod, want string
	}{
		"the first":                   {pod: pod(done, running, running), want: "app"},
		"the annotated one":           {pod: pod(done, running, running) + "\nmetadata: {annotations: {kubectl.kubernetes.io/default-container: side}}", want: "side"},
		"also one that crashes":       {pod: pod(done, running, crashing), want: "app side"},
		"an init container that runs": {pod: pod(running, blocked, blocked), want: "init app(PodInitializing)"},
		"one that crashes":            {pod: pod(crashing, blocked, blocked), want: "init app(PodInitializing)"},
		"by name":                     {LogsRequest{Container: "init"}, pod(done, crashing, running), "init"},
		"all":                         {LogsRequest{AllContainers: true}, pod(done, running, running), "init proxy app side"},
		"those with a previous run":   {LogsRequest{Previous: true}, pod(done, running, crashing), "side"},
		"a new pod":                   {pod: spec + "status: {phase: Pending}", want: "app(Pending)"},
		"a pod without a node":        {pod: spec + "status: {conditions: [{type: PodScheduled, status: 'False'}]}", want: "app(Unschedulable)"},
	} {
		var decoded corev1.Pod
		if err := yaml.UnmarshalStrict([]byte(test.pod), &decoded); err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, found := range test.request.containersOf(&decoded) {
			got = append(got, strings.TrimSuffix(found.name+"("+found.waiting+")", "()"))
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

// openLog is a request for a log, which the test answers.
type openLog struct {
	*io.PipeWriter
	// request is the pod's name and the query.
	request string
}

func withKubelet(cluster *testCluster) (http.RoundTripper, <-chan openLog) {
	opened := make(chan openLog, 10)
	return roundTripFunc(func(request *http.Request) (*http.Response, error) {
		if path.Base(request.URL.Path) != "log" {
			return cluster.RoundTrip(request)
		}
		reader, writer := io.Pipe()
		context.AfterFunc(request.Context(), func() { writer.CloseWithError(context.Canceled) })
		query := request.URL.Query()
		opened <- openLog{writer, fmt.Sprintf("%s tail=%s since=%s", path.Base(path.Dir(request.URL.Path)), query.Get("tailLines"), query.Get("sinceTime"))}
		return &http.Response{StatusCode: http.StatusOK, Body: reader}, nil
	}), opened
}

func expectOpened(t *testing.T, opened <-chan openLog, want string) openLog {
	t.Helper()
	kubetest.Advance(reconnectDelay)
	if len(opened) != 1 {
		t.Fatalf("got %d requests, want %q", len(opened), want)
	}
	log := <-opened
	if log.request != want {
		t.Fatalf("got the request %q, want %q", log.request, want)
	}
	return log
}

func messageOf(line LogLine) string { return line.Message }

func TestFollowedLogsLoseAndRepeatNoLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newTestCluster(t)
		transport, opened := withKubelet(c)
		got := record(t, transport, LogsRequest{Scope: scopeOf("", nil, webID), Tail: new(int64(5)), Follow: semaphore.NewWeighted(10)}.Read, messageOf)
		log := expectOpened(t, opened, webPod+" tail=5 since=")
		fmt.Fprint(log, "2026-01-01T00:00:01.1Z one\n2026-01-01T00:00:01.2Z tw")
		synctest.Wait()
		got.expect(t, "one")

		log.CloseWithError(errors.New("reset"))
		log = expectOpened(t, opened, webPod+" tail= since=2026-01-01T00:00:01Z")
		fmt.Fprint(log, "2026-01-01T00:00:01.1Z one\n2026-01-01T00:00:01.2Z two\n")
		c.Patch(c.objects[webPod], "status: {containerStatuses: [{name: main, state: {waiting: {}}, lastState: {terminated: {exitCode: 1}}}]}")
		synctest.Wait()
		log.Close()
		kubetest.Advance(time.Hour)
		got.expect(t, "note: a log is interrupted, and will be tried again: reset", "two")
		if len(opened) > 0 {
			t.Fatal("the log of a container that has ended was opened again")
		}

		c.Patch(c.objects[webPod], "status: {containerStatuses: [{name: main, restartCount: 1, state: {running: {}}}]}")
		fmt.Fprint(expectOpened(t, opened, webPod+" tail= since=2026-01-01T00:00:01Z"), "2026-01-01T01:00:00Z again\n")
		c.putChild("v1", "Pod", "new", "web-5d8f7", "spec: {containers: [{name: main}]}, status: {phase: Pending}")
		c.putPod("new", "web-5d8f7")
		fmt.Fprint(expectOpened(t, opened, "new tail= since="), "2026-01-01T01:00:00Z from a new pod\n")
		synctest.Wait()
		got.expect(t, "again", "from a new pod")
	})
}

func TestFollowedLogsWaitForAFreeStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, streams := newTestCluster(t), semaphore.NewWeighted(1)
		transport, opened := withKubelet(c)
		got := record(t, transport, LogsRequest{Scope: scopeOf("", nil, webID), Follow: streams}.Read, messageOf)
		log := expectOpened(t, opened, webPod+" tail= since=")
		c.putPod("new", "web-5d8f7")
		synctest.Wait()
		got.expect(t, "note: some containers are not followed until others end, because of --max-log-requests")
		c.Delete(c.objects[webPod])
		log.Close()
		expectOpened(t, opened, "new tail= since=")
	})
}

func TestALongLineIsSplitAndALastOneNeedsNoLineBreak(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport, opened := withKubelet(newTestCluster(t))
		got := record(t, transport, LogsRequest{Scope: scopeOf("", nil, webID)}.Read, func(line LogLine) string { return fmt.Sprint(len(line.Message)) })
		log := expectOpened(t, opened, webPod+" tail= since=")
		fmt.Fprint(log, strings.Repeat("x", maxLineBytes+7)+"\r\n\nend")
		log.Close()
		got.finished().expect(t, fmt.Sprint(maxLineBytes), "7", "0", "3")
	})
}
