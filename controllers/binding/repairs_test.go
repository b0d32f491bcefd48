package binding

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/kube/kubetest"
)

func (f *fixture) expectEvents(want ...string) {
	f.t.Helper()
	synctest.Wait()
	var got []string
	for len(f.events.Events) > 0 {
		got = append(got, <-f.events.Events)
	}
	if !slices.EqualFunc(got, want, strings.HasPrefix) {
		f.t.Fatalf("the Events are %q, want %q", got, want)
	}
}

func (f *fixture) expectWarnings(want ...string) {
	f.t.Helper()
	got := f.binding("app").Status.Warnings
	if !slices.EqualFunc(got, want, func(warning v1alpha1.Warning, part string) bool { return strings.Contains(warning.Message, part) }) {
		f.t.Fatalf("the warnings are %v, want %q", got, want)
	}
}

func (f *fixture) tamper(patch string) {
	f.t.Helper()
	f.eu.Patch(f.eu.Get("ConfigMap", "shop", "web"), "%s", patch)
	f.expectValue("web", "1")
}

func TestEveryRepairIsAnEventAndASecondOneAWarning(t *testing.T) {
	const (
		repaired = "DriftRepaired eu: Repaired ConfigMap shop/web: .data.value"
		advice   = "ignoreFields: [{path: /data/value}]"
	)
	run(t, func(f *fixture) {
		f.deploy("app", configMap("web", "0"))
		f.deploy("app", configMap("web", "1"))
		f.expectEvents()
		f.tamper("data: {value: null}")
		f.expectEvents("Normal " + repaired)
		f.expectWarnings()

		kubetest.Advance(repairMemory)
		f.tamper("data: {value: null}")
		f.expectEvents("Normal " + repaired)
		f.tamper("data: {value: null}")
		f.expectEvents("Warning " + repaired)
		f.expectWarnings(advice)
		kubetest.Advance(repairMemory - time.Second)
		f.expectWarnings(advice)
		kubetest.Advance(time.Second)
		f.expectWarnings()

		// kubectl replace drops the claim.
		f.tamper("{metadata: {annotations: null}, data: {value: null}}")
		f.tamper("data: {value: null}")
		f.expectEvents("Normal DriftRepaired eu: Repaired ConfigMap shop/web: the stack's claim", "Normal "+repaired, "Warning "+repaired)
		f.deploy("app", configMap("web", "1", advice))
		f.expectWarnings()

		for _, eventType := range []string{"Normal", "Warning"} {
			f.eu.Delete(f.eu.Get("ConfigMap", "shop", "web"))
			f.expectEvents(eventType + " DriftRepaired eu: Created ConfigMap shop/web again")
		}
		f.expectWarnings("keeps being deleted")
	})
}

func TestARestartKeepsTheWarningsOfRepairs(t *testing.T) {
	repeated, start := v1alpha1.Warning{Reason: reasonRepeatedDrift, Message: "x"}, time.Time{}
	for _, test := range []struct {
		revision string
		after    time.Duration
		want     []v1alpha1.Warning
	}{{"same", time.Minute, []v1alpha1.Warning{repeated}}, {"same", repairMemory, nil}, {"next", time.Minute, nil}} {
		var log repairLog
		log.inherit(v1alpha1.StackBindingStatus{Revision: "same", Warnings: []v1alpha1.Warning{{Reason: "Other"}, repeated}}, start)
		if got, _ := log.warnings(nil, test.revision, start.Add(test.after)); !slices.Equal(got, test.want) {
			t.Errorf("at the %s revision after %s: got %v", test.revision, test.after, got)
		}
	}
}

func TestAWriteThatIsWatchedBeforeItIsAnsweredIsNoRepair(t *testing.T) {
	run(t, func(f *fixture) {
		for _, value := range []string{"0", "1"} {
			release := f.eu.HoldAnswers()
			f.schedule(f.putStack("app", configMap("web", value)))
			kubetest.Advance(time.Second)
			release()
			kubetest.Advance(time.Minute)
			f.expectValue("web", value)
			f.expectEvents()
		}
	})
}
