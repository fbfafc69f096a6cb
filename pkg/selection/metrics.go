package selection

import (
	"sync"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

const (
	pathCache  = "cache"
	pathSearch = "search"
	pathStock  = "stock"

	// Besides these, a reason may be the name of the plugin that rules the cache out.
	reasonHit          = "hit"
	reasonNewClass     = "new_class"
	reasonNominated    = "nominated"
	reasonNamedNodes   = "named_nodes"
	reasonInconclusive = "inconclusive"
	reasonExtender     = "extender"
	reasonPreFilter    = "prefilter"
	reasonUnsupported  = "unsupported"
)

var (
	decisions = metrics.NewCounterVec(&metrics.CounterOpts{
		Name: "berth_selection_decisions_total",
		Help: "Decisions, by the path that they took (cache, search or stock) and why.",
	}, []string{"path", "reason"})
	nodesEvaluated = metrics.NewCounter(&metrics.CounterOpts{
		Name: "berth_selection_nodes_evaluated_total",
		Help: "Nodes that were filtered afresh for a decision.",
	})
	classCount = metrics.NewGauge(&metrics.GaugeOpts{
		Name: "berth_selection_classes",
		Help: "Classes of pods whose verdicts are kept.",
	})

	registerMetrics = sync.OnceFunc(func() { legacyregistry.MustRegister(decisions, nodesEvaluated, classCount) })
)

func count(path, reason string) { decisions.WithLabelValues(path, reason).Inc() }
