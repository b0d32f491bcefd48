package metrics

import "github.com/prometheus/client_golang/prometheus"

// ChartRenders counts the renders of charts: those for a cluster, and those with no cluster that name a chart's objects.
var ChartRenders = factory.NewCounterVec(prometheus.CounterOpts{
	Name: "fedstack_chart_renders_total",
	Help: "Renders of charts, by result: ok, failed (the chart or its values are at fault) or error (a lookup or the renderer failed).",
}, []string{"result"})

// ChartRenderDuration has one observation for each render.
var ChartRenderDuration = factory.NewHistogram(prometheus.HistogramOpts{
	Name:    "fedstack_chart_render_duration_seconds",
	Help:    "Time that a render of a chart took, with its lookups and without its wait for a turn.",
	Buckets: prometheus.ExponentialBuckets(0.005, 3, 9),
})

// A series that appears only with its first event hides that event from rate().
func init() {
	for _, result := range []string{"ok", "failed", "error"} {
		ChartRenders.WithLabelValues(result)
	}
}
