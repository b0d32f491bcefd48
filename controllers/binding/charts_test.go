package binding

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/kube/kubetest"
)

// loopingRenderer has every chart run into the time limit. One whose release is named after a duration first waits
// that long for its turn.
type loopingRenderer struct{}

func (loopingRenderer) RenderChart(ctx context.Context, request renderer.ChartRequest, _ renderer.Lookup) (renderer.ChartResult, error) {
	queued, _ := time.ParseDuration(request.ReleaseName)
	defer time.AfterFunc(queued, request.OnTurn).Stop()
	select {
	case <-ctx.Done():
		return renderer.ChartResult{}, ctx.Err()
	case <-time.After(queued + 30*time.Second):
		return renderer.ChartResult{}, &renderer.Error{Message: "it takes too long"}
	}
}

func TestARenderThatIsOnlyQueuedIsReportedLate(t *testing.T) {
	const chart = "{name: chart, chart: {url: 'oci://example.com/chart', releaseName: %s}}"
	for name, test := range map[string]struct {
		members    []string
		reportedAt time.Duration
	}{
		"it has its turn":         {[]string{fmt.Sprintf(chart, "0s")}, 3 * time.Second},
		"its turn comes":          {[]string{fmt.Sprintf(chart, "10s")}, 13 * time.Second},
		"its turn does not come":  {[]string{fmt.Sprintf(chart, "1h")}, 30 * time.Second},
		"another member waits":    {[]string{fmt.Sprintf(chart, "1h"), configMap("a", "1", "dependsOn: [chart]")}, 30 * time.Second},
		"another member is ready": {[]string{fmt.Sprintf(chart, "1h"), configMap("a", "1")}, 3 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(f *fixture) {
				f.schedule(f.putStack("app", test.members...))
				kubetest.Advance(test.reportedAt - time.Second)
				if status := f.binding("app").Status; status.State != "" {
					f.t.Errorf("it is reported early, as %s", status.Message)
				}
				kubetest.Advance(2 * time.Second)
				if status := f.binding("app").Status; !strings.Contains(status.Message, "the chart is being rendered") {
					f.t.Errorf("the status is %+v", status)
				}
			})
		})
	}
}

func TestAChartThatLoopsStaysFailedThroughARestartButNotThroughARetry(t *testing.T) {
	run(t, func(f *fixture) {
		f.deploy("app", "{name: chart, chart: {url: 'oci://example.com/chart'}}")
		kubetest.Advance(time.Minute)
		f.expect("app", v1alpha1.StateFailed, "it takes too long")

		f.hub.TakeRequests()
		binding := f.binding("app")
		f.controller.Forget(keyOf(binding))
		f.controller.options.Syncer.EnqueueCluster("eu")
		kubetest.Advance(time.Minute)
		if writes := f.hub.TakeRequests().Writes(); writes != "" {
			f.t.Errorf("after the restart there were writes: %s", writes)
		}

		binding = f.binding("app")
		binding.Spec.Retries = map[string]int64{"chart": 1}
		f.must(f.client.Update(f.t.Context(), binding))
		kubetest.Advance(10 * time.Second)
		f.expect("app", v1alpha1.StateProgressing, "is being rendered")
	})
}
