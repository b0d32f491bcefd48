package queue

import (
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// expectMetric adds up the series of one controller. For a histogram it counts the samples.
func expectMetric(t *testing.T, controller, name string, want float64, when string) {
	t.Helper()
	families, err := metrics.Registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	got, found := 0.0, false
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if family.GetName() == name && metric.GetLabel()[0].GetValue() == controller {
				got += metric.GetGauge().GetValue() + metric.GetCounter().GetValue() + float64(metric.GetHistogram().GetSampleCount())
				found = true
			}
		}
	}
	if got != want || !found {
		t.Errorf("%s: %s is %v, want %v (exported: %t)", when, name, got, want, found)
	}
}

func TestAQueueReportsTheStandardMetrics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The second round is as after a restore, when a controller is created again.
		for range 2 {
			queue := NewFair("measured", clock.RealClock{}, 1)
			for _, key := range []string{"blog/web", "shop/web", "shop/web"} {
				queue.Add(request(key))
			}
			expectMetric(t, "measured", "workqueue_depth", 2, "with two items")

			blog, _ := queue.Get()
			expectMetric(t, "measured", "workqueue_depth", 1, "with one in progress")
			shop, _ := queue.Get()
			queue.Add(shop)
			<-time.After(3*time.Second + time.Millisecond)
			expectMetric(t, "measured", "workqueue_unfinished_work_seconds", 6, "after both were in progress for 3s")

			queue.Done(blog)
			queue.Done(shop)
			expectMetric(t, "measured", "workqueue_depth", 1, "with an item that was added while in progress")
			queue.ShutDown()
			queue.Get()
			queue.Done(shop)
			expectMetric(t, "measured", "workqueue_depth", 0, "in the end")
		}
	})
}
