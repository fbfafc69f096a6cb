package resolve

import (
	"sync"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

var (
	cacheRequests = metrics.NewCounterVec(&metrics.CounterOpts{
		Name:           "berth_image_cache_requests_total",
		Help:           "Times that the scheduler asked for a container's image, by result: hit, or miss if the image was not in recent use.",
		StabilityLevel: metrics.ALPHA,
	}, []string{"result"})
	waitingPods = metrics.NewGaugeVec(&metrics.GaugeOpts{
		Name:           "berth_image_waiting_pods",
		Help:           "Pods that wait for an image to be read, by state: looking_up before the deadline, blocked after a failure.",
		StabilityLevel: metrics.ALPHA,
	}, []string{"state"})

	registerMetrics = sync.OnceFunc(func() { legacyregistry.MustRegister(cacheRequests, waitingPods) })
)

// waitingGauge is one Resolver's share of waitingPods.
type waitingGauge struct{ counts map[State]int }

func (g *waitingGauge) set(counts map[State]int) {
	for state, label := range map[State]string{LookingUp: "looking_up", Blocked: "blocked"} {
		waitingPods.WithLabelValues(label).Add(float64(counts[state] - g.counts[state]))
	}
	g.counts = counts
}
