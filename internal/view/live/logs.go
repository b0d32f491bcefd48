package live

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// maxReadsPerCluster bounds the logs that are read from one cluster at once, unless they are followed.
const maxReadsPerCluster = 8

// LogLine is one line that a container wrote.
type LogLine struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	Container string `json:"container"`
	// Time is zero if the kubelet did not say.
	Time    time.Time `json:"time,omitzero"`
	Message string    `json:"message"`
}

// LogsRequest asks for the logs of the pods in a scope, as kubectl logs does for one.
type LogsRequest struct {
	Scope         *Scope
	LabelSelector string
	// With neither Container nor AllContainers, a pod's default container is read, along with any that has crashed and
	// an init container that is still running.
	Container     string
	AllContainers bool
	// Previous reads the run before the last, of the containers that have one.
	Previous bool
	// Tail is nil for all lines. Since and SinceTime are zero for lines of any age.
	Tail      *int64
	Since     time.Duration
	SinceTime time.Time
	// Follow is nil to read what is there. Otherwise it bounds the open streams of all clusters together.
	Follow *semaphore.Weighted
}

// Read is a Reader. When it follows, it also follows restarts and new pods.
func (r LogsRequest) Read(ctx context.Context, cluster *Cluster, report Reporter[LogLine]) error {
	selected, namespaces, err := r.Scope.open(ctx, cluster, report.note)
	if err != nil {
		return err
	}
	var listings []scopedListing
	for _, namespace := range namespaces {
		pods := &listing{cluster: cluster, resource: podResource, namespace: namespace.name, accept: asObjects, labelSelector: r.LabelSelector}
		listings = append(listings, scopedListing{listing: pods, optional: namespace.optional})
	}
	logs := &podLogs{request: r, cluster: cluster, report: report, streams: r.Follow, byPod: map[types.UID]map[string]*containerLog{}}
	if r.Follow == nil {
		logs.streams = semaphore.NewWeighted(maxReadsPerCluster)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	err = readAll(ctx, listings, r.Follow != nil, report, func(rows []Row, changes bool) ([]LogLine, error) {
		rows, err := selected.filter(ctx, rows, changes)
		for _, row := range rows {
			logs.update(ctx, row, changes)
		}
		return nil, err
	})
	if err != nil {
		cancel()
	}
	logs.reading.Wait()
	if err == nil && !logs.foundContainer {
		report.note(r.nothingFound(logs.foundPod))
	}
	return err
}

func (r LogsRequest) nothingFound(foundPod bool) string {
	switch {
	case !foundPod:
		return "there are no pods to read"
	case r.Previous:
		return "no container has a previous run"
	}
	return fmt.Sprintf("no pod has a container %s", r.Container)
}

// podLogs reads the logs of the pods in one cluster.
type podLogs struct {
	request LogsRequest
	cluster *Cluster
	report  Reporter[LogLine]
	streams *semaphore.Weighted
	reading sync.WaitGroup

	mu                       sync.Mutex
	byPod                    map[types.UID]map[string]*containerLog
	foundPod, foundContainer bool
}

// update starts to read each container of a pod that has a log, and tells those that are being read how they are.
func (p *podLogs) update(ctx context.Context, row Row, isChange bool) {
	var pod corev1.Pod
	if runtime.DefaultUnstructuredConverter.FromUnstructured(row.Object.Object, &pod) != nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if row.Change == watch.Deleted {
		for _, log := range p.byPod[pod.UID] {
			close(log.states)
		}
		delete(p.byPod, pod.UID)
		return
	}
	// A pod that is first seen after it has started has come into the scope late, and its log is not all news.
	wasRunning := p.byPod[pod.UID] == nil && pod.Status.Phase != corev1.PodPending
	if p.byPod[pod.UID] == nil {
		p.foundPod, p.byPod[pod.UID] = true, map[string]*containerLog{}
	}
	for _, state := range p.request.containersOf(&pod) {
		p.foundContainer = true
		switch log := p.byPod[pod.UID][state.name]; {
		case log != nil:
			log.tell(state)
		case state.waiting == "":
			log = &containerLog{
				podLogs: p, source: LogLine{Namespace: pod.Namespace, Pod: pod.Name, Container: state.name},
				states: make(chan container, 1), fromStart: isChange && !wasRunning,
			}
			p.byPod[pod.UID][state.name] = log
			p.reading.Go(func() { log.run(ctx, state) })
		case !isChange:
			p.report.note(fmt.Sprintf("container %s has not started in every pod: %s", state.name, state.waiting))
		}
	}
}

// explainLogError leaves the pod's name out of what many pods may have in common.
func explainLogError(err error) error {
	if apierrors.IsForbidden(err) {
		return errors.New("reading logs is forbidden: you need the right to get pods/log")
	}
	return fmt.Errorf("reading a log: %s", Explain(err))
}
