package plugin

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"

	"github.com/berth-scheduler/berth/pkg/placement"
)

// waiters are the preemptors that a protection blocks. The queue asks no hint of a plugin that
// refused at PostFilter, and an expiry is no event at all, so they are woken from here.
type waiters struct {
	clock    clock.WithDelayedExecution
	activate func([]*v1.Pod)
	// epoch counts wake-ups, so that one between a verdict and add is not lost.
	epoch atomic.Uint64

	mutex sync.Mutex
	pods  map[types.UID]*v1.Pod
	due   time.Time
	timer clock.Timer
}

// add parks a preemptor until the given time at the latest; zero is no limit.
func (w *waiters) add(pod *v1.Pod, until time.Time, epoch uint64) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.pods == nil {
		w.pods = map[types.UID]*v1.Pod{}
	}
	w.pods[pod.UID] = pod
	if w.epoch.Load() != epoch {
		until = w.clock.Now()
	}
	if due := placement.Earliest(w.due, until); !due.Equal(w.due) {
		w.stopTimer()
		// A goroutine, because a clock may call back under its own lock.
		w.due, w.timer = due, w.clock.AfterFunc(due.Sub(w.clock.Now()), func() { go w.wake() })
	}
}

func (w *waiters) wake() {
	w.mutex.Lock()
	w.epoch.Add(1)
	pods := slices.Collect(maps.Values(w.pods))
	w.pods = nil
	w.stopTimer()
	w.mutex.Unlock()
	w.activate(pods)
}

func (w *waiters) stopTimer() {
	if w.timer != nil {
		w.timer.Stop()
	}
	w.due, w.timer = time.Time{}, nil
}

func (w *waiters) forget(uid types.UID) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	delete(w.pods, uid)
}

func (w *waiters) watchPods(informer cache.SharedIndexInformer, rules *placement.Rules) error {
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		UpdateFunc: func(oldObj, newObj any) {
			before, after := oldObj.(*v1.Pod), newObj.(*v1.Pod)
			if before.Spec.NodeName == "" && after.Spec.NodeName != "" {
				w.forget(after.UID)
			}
			now := w.clock.Now()
			if hold := rules.Protection(before, now); hold.Active() && after.Spec.NodeName != "" && hold != rules.Protection(after, now) {
				w.wake()
			}
		},
		DeleteFunc: func(obj any) {
			if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
				obj = tombstone.Obj
			}
			if pod, ok := obj.(*v1.Pod); ok {
				w.forget(pod.UID)
			}
		},
	})
	return err
}

func (w *waiters) watchNamespaces(informer cache.SharedIndexInformer, allowed labels.Selector) error {
	wakeIfExcluded := func(obj any) {
		if !allowed.Matches(labels.Set(obj.(*v1.Namespace).Labels)) {
			w.wake()
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    wakeIfExcluded,
		UpdateFunc: func(_, newObj any) { wakeIfExcluded(newObj) },
	})
	return err
}
