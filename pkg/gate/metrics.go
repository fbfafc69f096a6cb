package gate

import (
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

const (
	resultNarrowed  = "narrowed"
	resultUnchanged = "unchanged"
)

var (
	lifted = metrics.NewCounterVec(&metrics.CounterOpts{
		Name: "berth_gate_lifted_total",
		Help: "Pods whose gate was lifted, by whether their node affinity was narrowed.",
	}, []string{"result"})
	patchErrors = metrics.NewCounter(&metrics.CounterOpts{
		Name: "berth_gate_errors_total",
		Help: "Patches of gated pods that failed.",
	})
	gatedSeconds = metrics.NewHistogram(&metrics.HistogramOpts{
		Name:    "berth_gate_duration_seconds",
		Help:    "Time from a pod's creation, which is recorded to the second, until its gate was lifted.",
		Buckets: metrics.ExponentialBuckets(1, 2, 10),
	})
	gatedPods = metrics.NewGauge(&metrics.GaugeOpts{
		Name: "berth_gated_pods",
		Help: "Pods that have Berth's gate now. Only the leader counts them.",
	})
)

var registerMetrics = sync.OnceFunc(func() {
	legacyregistry.MustRegister(lifted, patchErrors, gatedSeconds, gatedPods)
	lifted.WithLabelValues(resultNarrowed)
	lifted.WithLabelValues(resultUnchanged)
})

func observeLift(pod *v1.Pod, wroteAffinity bool) {
	result := resultUnchanged
	if wroteAffinity {
		result = resultNarrowed
	}
	lifted.WithLabelValues(result).Inc()
	gatedSeconds.Observe(time.Since(pod.CreationTimestamp.Time).Seconds())
}
