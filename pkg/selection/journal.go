package selection

import (
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
)

// maxJournal bounds the names kept while nodes come and go and no pod is scheduled.
const maxJournal = 1 << 16

// journal notes which nodes each write to the scheduler's cache touches. The snapshot cannot say
// which nodes changed, and looking at all of them would make every decision grow with the cluster.
type journal struct {
	cache.Cache
	table *table

	// mutex makes a write and its note one step, as seen from UpdateSnapshot.
	mutex sync.Mutex
	// touched is nil while the table needs a full load, as on a standby.
	touched sets.Set[string]
	order   []string
}

func (j *journal) UpdateSnapshot(logger klog.Logger, snapshot *cache.Snapshot) error {
	j.mutex.Lock()
	err := j.Cache.UpdateSnapshot(logger, snapshot)
	complete, changed := j.touched != nil, j.order
	j.touched, j.order = nil, nil
	if err == nil {
		j.touched = sets.New[string]()
	}
	j.mutex.Unlock()
	switch {
	case err != nil:
		return err
	case complete:
		return j.table.update(snapshot, changed)
	}
	return j.table.reload(snapshot)
}

func (j *journal) note(node string) {
	if j.touched == nil || node == "" || j.touched.Has(node) {
		return
	}
	j.touched.Insert(node)
	if j.order = append(j.order, node); len(j.order) > maxJournal {
		j.touched, j.order = nil, nil
	}
}

// lockPod also notes where the cache has the pod now: another scheduler may have bound it elsewhere.
func (j *journal) lockPod(pod *v1.Pod) *sync.Mutex {
	mutex := j.lockNode(pod.Spec.NodeName)
	if cached, err := j.GetPod(pod); err == nil {
		j.note(cached.Spec.NodeName)
	}
	return mutex
}

func (j *journal) lockNode(name string) *sync.Mutex {
	j.mutex.Lock()
	j.note(name)
	return &j.mutex
}

func (j *journal) AssumePod(logger klog.Logger, pod *v1.Pod) error {
	defer j.lockNode(pod.Spec.NodeName).Unlock()
	return j.Cache.AssumePod(logger, pod)
}

func (j *journal) ForgetPod(logger klog.Logger, pod *v1.Pod) error {
	defer j.lockPod(pod).Unlock()
	return j.Cache.ForgetPod(logger, pod)
}

func (j *journal) RemoveAssumedPod(logger klog.Logger, pod *v1.Pod) error {
	defer j.lockPod(pod).Unlock()
	return j.Cache.RemoveAssumedPod(logger, pod)
}

func (j *journal) AddPod(logger klog.Logger, pod *v1.Pod) error {
	defer j.lockPod(pod).Unlock()
	return j.Cache.AddPod(logger, pod)
}

func (j *journal) UpdatePod(logger klog.Logger, oldPod, newPod *v1.Pod) error {
	defer j.lockPod(newPod).Unlock()
	return j.Cache.UpdatePod(logger, oldPod, newPod)
}

func (j *journal) RemovePod(logger klog.Logger, pod *v1.Pod) error {
	defer j.lockPod(pod).Unlock()
	return j.Cache.RemovePod(logger, pod)
}

func (j *journal) AddNode(logger klog.Logger, node *v1.Node) {
	defer j.lockNode(node.Name).Unlock()
	j.Cache.AddNode(logger, node)
}

func (j *journal) UpdateNode(logger klog.Logger, oldNode, newNode *v1.Node) {
	defer j.lockNode(newNode.Name).Unlock()
	j.Cache.UpdateNode(logger, oldNode, newNode)
}

func (j *journal) RemoveNode(logger klog.Logger, node *v1.Node) error {
	defer j.lockNode(node.Name).Unlock()
	return j.Cache.RemoveNode(logger, node)
}
