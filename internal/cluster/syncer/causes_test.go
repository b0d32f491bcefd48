package syncer

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/kube/kubetest"
)

const (
	podTemplate = "template: {spec: {containers: [{name: main, image: web}]}}"

	starting = "web: StatefulSet shop/web 0/1 ready"
	crashing = "web: StatefulSet shop/web is not ready: container main exits with code 1"

	backOff    = "state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 1}}"
	restarted  = "state: {running: {}}, lastState: {terminated: {exitCode: 1}}"
	terminated = "state: {terminated: {exitCode: 1}}"
)

func workload(kind, namespace, name string) string {
	apiVersion := map[string]string{"StatefulSet": "apps/v1", "Job": "batch/v1"}[kind]
	return fmt.Sprintf("{name: %[4]s, template: {apiVersion: %[1]s, kind: %[2]s, metadata: {namespace: %[3]s, name: %[4]s}, spec: {%[5]s}}}", apiVersion, kind, namespace, name, podTemplate)
}

// runWithPods is run for a cluster that serves workloads.
func runWithPods(t *testing.T, test func(f *fixture)) {
	t.Helper()
	run(t, func(f *fixture) {
		for kind, apiVersion := range map[string]string{"Pod": "v1", "Event": "v1", "StatefulSet": "apps/v1", "Job": "batch/v1"} {
			f.eu.Serve(kubetest.Kind{GroupVersionKind: schema.FromAPIVersionAndKind(apiVersion, kind)})
		}
		f.fleet.Connect("eu", f.eu)
		test(f)
	})
}

func (f *fixture) setContainer(kind, status string) {
	const pod = `{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: web-0, ownerReferences: [{uid: %s, controller: true}]},
  spec: {restartPolicy: Always}, status: {containerStatuses: [{name: main, %s}]}}`
	f.eu.Put(pod, f.eu.Get(kind, "shop", "web").GetUID(), status)
	synctest.Wait()
}

func (f *fixture) setReadyReplicas(count int) {
	f.eu.Patch(f.eu.Get("StatefulSet", "shop", "web"), "status: {observedGeneration: 1, replicas: 1, currentReplicas: 1, readyReplicas: %d}", count)
	synctest.Wait()
}

func (f *fixture) expectPodWatches(want int) {
	f.t.Helper()
	synctest.Wait()
	if pods, events := len(f.eu.OpenWatches("pods")), len(f.eu.OpenWatches("events")); pods != want || events != want {
		f.t.Fatalf("there are %d watches of pods and %d of Events, want %d", pods, events, want)
	}
}

// expectMessages checks what has been reported since the last check. The message of that check is not repeated.
func (s *scriptedSource) expectMessages(want ...string) {
	s.f.t.Helper()
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Equal(s.messages[1:], want) {
		s.f.t.Fatalf("after %q, the messages are %q, want %q", s.messages[0], s.messages[1:], want)
	}
	s.messages = s.messages[len(s.messages)-1:]
}

// deployCrashing returns a source whose last message is crashing.
func (f *fixture) deployCrashing() *scriptedSource {
	s := f.deploy("eu", workload("StatefulSet", "shop", "web"))
	f.setContainer("StatefulSet", backOff)
	s.expect(v1alpha1.StateProgressing, starting)
	kubetest.Advance(f.timers.DiagnosisDelay)
	s.expectMessages(crashing)
	return s
}

func TestAQuickRolloutReadsNoPod(t *testing.T) {
	runWithPods(t, func(f *fixture) {
		s := f.deploy("eu", workload("StatefulSet", "shop", "web"))
		kubetest.Advance(f.timers.DiagnosisDelay - time.Millisecond)
		f.setReadyReplicas(1)
		kubetest.Advance(time.Hour)
		s.expectMessages("")
		if lists := f.eu.TakeRequests().Matching("list", "pods"); len(lists) > 0 {
			t.Errorf("pods were listed %d times", len(lists))
		}
	})
}

func TestACrashLoopIsReportedOnce(t *testing.T) {
	runWithPods(t, func(f *fixture) {
		s := f.deployCrashing()
		for _, status := range []string{restarted, terminated, backOff, "state: {waiting: {reason: ContainerCreating}}", terminated} {
			f.setContainer("StatefulSet", status)
			kubetest.Advance(time.Second)
		}
		kubetest.Advance(time.Hour)
		s.expectMessages()

		// Without a probe, a container is ready for as long as it runs.
		f.setContainer("StatefulSet", "ready: true, "+restarted)
		f.setReadyReplicas(1)
		f.expectPodWatches(0)
		f.setContainer("StatefulSet", terminated)
		f.setReadyReplicas(0)
		s.expectMessages("", crashing)

		f.setContainer("StatefulSet", "state: {running: {}}")
		kubetest.Advance(time.Minute)
		s.expectMessages(starting)
		s.update()
		f.expectPodWatches(0)
	})
}

func TestARestartErasesNoCause(t *testing.T) {
	runWithPods(t, func(f *fixture) {
		s := f.deployCrashing()
		s.change(func() { s.diagnosed = map[string]bool{"StatefulSet shop/web": true} })
		f.fleet.Connect("eu", f.eu)
		kubetest.Advance(time.Minute)
		s.expectMessages()
		f.expectPodWatches(1)
	})
}

func TestTheFailureOfAJobIsRecordedWhetherOrNotItsPodsCanBeRead(t *testing.T) {
	for name, test := range map[string]struct {
		answer func(*testing.T) error
		wait   time.Duration
		want   string
	}{
		"they can": {answer: func(*testing.T) error { return nil }, want: "has failed: container main exits with code 1"},
		"they are forbidden": {want: "has failed", answer: func(*testing.T) error {
			return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no role allows it"))
		}},
		"their list hangs": {wait: 2 * time.Second, want: "has failed", answer: func(t *testing.T) error {
			t.Helper()
			<-t.Context().Done()
			return t.Context().Err()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			runWithPods(t, func(f *fixture) {
				s := f.deploy("eu", workload("Job", "shop", "web"))
				f.eu.Intercept(func(request kubetest.Request) error {
					if request.Resource == "pods" {
						return test.answer(f.t)
					}
					return nil
				})
				f.setContainer("Job", terminated)
				f.eu.Patch(f.eu.Get("Job", "shop", "web"), "status: {conditions: [{type: Failed, status: 'True'}]}")
				kubetest.Advance(test.wait)
				if runs := s.lastResult().FinishedJobs; len(runs) != 1 || runs[0].Failure != test.want {
					f.t.Errorf("got %+v, want the failure %q", runs, test.want)
				}
			})
		})
	}
}

func TestTheWatchesOfAnOwnerAreBounded(t *testing.T) {
	runWithPods(t, func(f *fixture) {
		var members []string
		for i := range 40 {
			members = append(members, workload("StatefulSet", fmt.Sprint("team-", i/2), fmt.Sprint("web-", i)))
		}
		f.deploy("eu", members...)
		kubetest.Advance(time.Minute)
		f.expectPodWatches(16)
	})
}
