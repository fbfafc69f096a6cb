package coscheduling

import (
	"sync"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

const (
	resultPlaced  = "placed"
	resultNoRoom  = "no_room"
	resultTimeout = "timeout"
)

var attempts = metrics.NewCounterVec(&metrics.CounterOpts{
	Name: "berth_gang_attempts_total",
	Help: "Attempts to place a gang, by result.",
}, []string{"result"})

var registerMetrics = sync.OnceFunc(func() {
	legacyregistry.MustRegister(attempts)
	for _, result := range []string{resultPlaced, resultNoRoom, resultTimeout} {
		attempts.WithLabelValues(result)
	}
})
