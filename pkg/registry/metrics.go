package registry

import (
	"sync"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

var (
	lookups = metrics.NewCounterVec(&metrics.CounterOpts{
		Name:           "berth_image_lookups_total",
		Help:           "Lookups sent to a registry, by result: fetched, unchanged or failed.",
		StabilityLevel: metrics.ALPHA,
	}, []string{"result"})
	lookupFailures = metrics.NewCounterVec(&metrics.CounterOpts{
		Name:           "berth_image_lookup_failures_total",
		Help:           "Lookups sent to a registry that failed, by class of failure.",
		StabilityLevel: metrics.ALPHA,
	}, []string{"class"})
	lookupDuration = metrics.NewHistogram(&metrics.HistogramOpts{
		Name:           "berth_image_lookup_duration_seconds",
		Help:           "Time that a registry took over one lookup, login included.",
		Buckets:        metrics.ExponentialBuckets(0.01, 2, 12),
		StabilityLevel: metrics.ALPHA,
	})

	registerMetrics = sync.OnceFunc(func() { legacyregistry.MustRegister(lookups, lookupFailures, lookupDuration) })
)
