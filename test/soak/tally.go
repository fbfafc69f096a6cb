package main

import (
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/berth-scheduler/berth/test/soak/check"
)

// tally counts what the snapshots have shown Berth do.
type tally struct {
	bound, inGangs, narrowed, evicted int
	// The pods of the last snapshot that are counted already.
	wereBound, wereEvicted sets.Set[types.UID]
}

func (t *tally) count(s *check.Snapshot) {
	bound, evicted := sets.New[types.UID](), sets.New[types.UID]()
	for i := range s.Pods {
		pod := &s.Pods[i]
		if check.Evicted(pod) {
			evicted.Insert(pod.UID)
		}
		if !check.Berths(pod) || !isBound(pod) {
			continue
		}
		if bound.Insert(pod.UID); t.wereBound.Has(pod.UID) {
			continue
		}
		t.bound++
		if pod.Labels[v1alpha1.PodGroupLabel] != "" {
			t.inGangs++
		}
		if pod.Spec.Affinity != nil { // Only the gate controller writes one.
			t.narrowed++
		}
	}
	t.evicted += len(evicted.Difference(t.wereEvicted))
	t.wereBound, t.wereEvicted = bound, evicted
}

func (t *tally) String() string {
	return fmt.Sprintf("%d pods bound (%d in gangs, %d narrowed at the gate), %d evicted", t.bound, t.inGangs, t.narrowed, t.evicted)
}

// complete fails a run in which some check had nothing to look at.
func (t *tally) complete() error {
	if min(t.inGangs, t.narrowed, t.evicted) == 0 {
		return fmt.Errorf("the run proves too little; give it a longer -duration: %v", t)
	}
	return nil
}
