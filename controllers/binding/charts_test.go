package binding

import (
	"context"
	"testing"
	"time"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/kube/kubetest"
)

// loopingRenderer has every chart run into the time limit.
type loopingRenderer struct{}

func (loopingRenderer) RenderChart(ctx context.Context, _ renderer.ChartRequest, _ renderer.Lookup) (renderer.ChartResult, error) {
	select {
	case <-ctx.Done():
		return renderer.ChartResult{}, ctx.Err()
	case <-time.After(30 * time.Second):
		return renderer.ChartResult{}, &renderer.Error{Message: "it takes too long"}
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
