package selection

import (
	"iter"
	"math"
	"math/rand/v2"
	"time"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/clock"
)

// slot numbers a node in the table, and in every class.
type slot int32

// table mirrors the snapshot's nodes, and logs their changes for classes to catch up on.
type table struct {
	pinned   func(fwk.NodeInfo) (bool, time.Time)
	clock    clock.PassiveClock
	onReload func()

	rows  []row
	slots map[string]slot
	// loaded is the number of nodes at the last reload.
	loaded     int
	nextExpiry time.Time

	log []change
	// dropped counts the changes that were cut from the front of the log.
	dropped int
}

type row struct {
	// info is nil once the node is gone.
	info     fwk.NodeInfo
	object   *v1.Node
	name     string
	topology topology
	expiry   time.Time
	pinned   bool
	// lowestPriority is that of the node's least important pod.
	lowestPriority int32
	// marked is nil until a pod is spread, and then follows the node's pods.
	marked []markedPod
}

type change struct {
	slot slot
	// object is set when the Node changed, and not just its pods.
	object bool
}

func (t *table) size() int { return len(t.slots) }

func (t *table) reload(snapshot fwk.NodeInfoLister) error {
	nodes, err := snapshot.List()
	if err != nil {
		return err
	}
	t.rows, t.slots = make([]row, 0, len(nodes)), make(map[string]slot, len(nodes))
	t.loaded, t.nextExpiry = len(nodes), time.Time{}
	for _, node := range nodes {
		t.set(node.Node().Name, node)
	}
	t.log, t.dropped = nil, 0
	t.onReload()
	return nil
}

func (t *table) update(snapshot fwk.NodeInfoLister, changed []string) error {
	for _, name := range changed {
		if node, err := snapshot.Get(name); err == nil {
			t.set(name, node)
		} else {
			t.remove(name)
		}
	}
	// ImageLocality divides by the number of nodes, so all scores are redone when that has moved by
	// 1%, which is one point at most. A reload also closes the gaps that removed nodes leave.
	drift := max(t.size()-t.loaded, t.loaded-t.size())
	if drift > 0 && 100*drift >= t.loaded || len(t.rows) > 2*t.size() {
		return t.reload(snapshot)
	}
	t.expire()
	if keep := t.size() + 1024; len(t.log) > 2*keep {
		t.dropped += len(t.log) - keep
		t.log = append(t.log[:0], t.log[len(t.log)-keep:]...)
	}
	return nil
}

func (t *table) set(name string, node fwk.NodeInfo) {
	at, known := t.slots[name]
	if !known {
		at = slot(len(t.rows))
		t.slots[name], t.rows = at, append(t.rows, row{})
	}
	before := &t.rows[at]
	objectChanged := before.object != node.Node()
	t.log = append(t.log, change{slot: at, object: objectChanged})
	r := row{info: node, object: node.Node(), name: name, topology: before.topology, lowestPriority: math.MaxInt32}
	if objectChanged {
		r.topology = topologyOf(r.object)
	}
	r.pinned, r.expiry = t.pinned(node)
	for _, pod := range node.GetPods() {
		r.lowestPriority = min(r.lowestPriority, corev1helpers.PodPriority(pod.GetPod()))
	}
	if before.marked != nil {
		r.marked = remark(before.marked, node.GetPods())
	}
	t.rows[at] = r
	t.expireBy(r.expiry)
}

func (t *table) remove(name string) {
	if at, known := t.slots[name]; known {
		delete(t.slots, name)
		t.rows[at] = row{}
		t.log = append(t.log, change{slot: at, object: true})
	}
}

func (t *table) expireBy(expiry time.Time) {
	if !expiry.IsZero() && (t.nextExpiry.IsZero() || expiry.Before(t.nextExpiry)) {
		t.nextExpiry = expiry
	}
}

// expire logs a change for each node whose scores the passing of time has changed.
func (t *table) expire() {
	if t.nextExpiry.IsZero() || t.clock.Now().Before(t.nextExpiry) {
		return
	}
	now := t.clock.Now()
	t.nextExpiry = time.Time{}
	for i := range t.rows {
		if r := &t.rows[i]; r.expiry.IsZero() || now.Before(r.expiry) {
			t.expireBy(r.expiry)
		} else {
			t.set(r.name, r.info)
		}
	}
}

// position marks the end of the log, for a later call of since.
func (t *table) position() int { return t.dropped + len(t.log) }

// since gives the changes after a position, or false if the log no longer reaches back that far.
func (t *table) since(position int) ([]change, bool) {
	if position < t.dropped {
		return nil, false
	}
	return t.log[position-t.dropped:], true
}

// rotation yields every node once, from a random start. The rows keep the snapshot's order, which
// alternates zones, so any stretch of them is a fair sample.
func (t *table) rotation(random *rand.Rand) iter.Seq[slot] {
	start := random.IntN(len(t.rows))
	return func(yield func(slot) bool) {
		for i := range t.rows {
			if at := (start + i) % len(t.rows); t.rows[at].info != nil && !yield(slot(at)) {
				return
			}
		}
	}
}
