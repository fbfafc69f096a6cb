package selection

import (
	"hash/maphash"
	"iter"

	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"
)

// mark is a one-word Bloom filter of a pod's namespace and labels. Each new Deployment looks through
// all pods for its siblings, and with marks it follows the pointers of hardly any others.
type mark uint64

type markedPod struct {
	info fwk.PodInfo
	mark mark
}

var markSeed = maphash.MakeSeed()

func markOfLabel(namespace, key, value string) mark {
	hash := maphash.Comparable(markSeed, [...]string{namespace, key, value})
	return 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63)
}

// markOfSelector gives the bits that every selected pod has.
func markOfSelector(namespace string, selector labels.Selector) mark {
	var m mark
	requirements, _ := selector.Requirements()
	for _, requirement := range requirements {
		if value, exact := selector.RequiresExactMatch(requirement.Key()); exact {
			m |= markOfLabel(namespace, requirement.Key(), value)
		}
	}
	return m
}

// remark brings a node's marks up to date, in place. The cache replaces a pod that changes.
func remark(marked []markedPod, pods []fwk.PodInfo) []markedPod {
	for i, info := range pods {
		if i == len(marked) {
			marked = append(marked, markedPod{})
		}
		if marked[i].info != info {
			marked[i] = markedPod{info: info}
			pod := info.GetPod()
			for key, value := range pod.Labels {
				marked[i].mark |= markOfLabel(pod.Namespace, key, value)
			}
		}
	}
	clear(marked[len(pods):])
	return marked[:len(pods)]
}

// podsMarked yields every pod of the node whose mark has all the wanted bits.
func (r *row) podsMarked(wanted mark) iter.Seq[fwk.PodInfo] {
	if r.marked == nil {
		pods := r.info.GetPods()
		r.marked = remark(make([]markedPod, 0, len(pods)), pods)
	}
	return func(yield func(fwk.PodInfo) bool) {
		for _, pod := range r.marked {
			if pod.mark&wanted == wanted && !yield(pod.info) {
				return
			}
		}
	}
}
