package coscheduling

import (
	"fmt"
	"strconv"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"
)

// memberState is where a member stands on its way to a node.
type memberState int

const (
	absent   memberState = iota // gated, terminating, or left to another scheduler
	pending                     // not yet tried
	deferred                    // found no node, but may once more of its gang have one
	refused                     // found no node
	waiting                     // holds a node at Permit
	leaving                     // told to let go of its node
	binding                     // let through Permit
	bound
	memberStates
)

// member is a pod of a gang that has not finished.
type member struct {
	gang  *gang
	pod   *v1.Pod
	size  size
	state memberState
	node  string
	told  bool // its condition gives the gang's present obstacle
	// returning is set from when it lets go of a node until the queue has it again.
	returning bool
}

func (m *member) setState(state memberState) {
	m.gang.count[m.state]--
	m.gang.count[state]++
	m.state = state
}

// queued reports whether the member is the scheduling queue's to hand out.
func (m *member) queued() bool {
	return m.state == pending || m.state == deferred || m.state == refused
}

func (m *member) placed() bool {
	return m.state == binding || m.state == bound
}

// gang is a PodGroup and the pods that name it; either can exist without the other.
type gang struct {
	name    types.NamespacedName
	group   *v1alpha1.PodGroup
	members map[string]*member
	count   [memberStates]int
	// profile is that of the last member seen, and nil while all are another scheduler's.
	profile  *Plugin
	priority int32
	grewAt   time.Time // when its membership last changed
	// hasClaims is set if a member may wait for a volume or a device.
	hasClaims bool

	running, succeeded, failed int
	owners                     map[types.UID]tally
	continuing                 int // owners with both live and succeeded members

	quorate      bool   // members are scheduled like lone pods
	architecture string // of the placed members, once looked up
	announced    string // the obstacle that members are being told

	setback setback
	place   *place // in the line for the turn
	alarm   alarm
	report  report
}

// tally counts the members that one controller owns.
type tally struct{ live, succeeded int }

func (t tally) continuing() bool { return t.live > 0 && t.succeeded > 0 }

func (g *gang) addToTally(pod *v1.Pod, change tally) {
	var owner types.UID
	if ref := metav1.GetControllerOfNoCopy(pod); ref != nil {
		owner = ref.UID
	}
	before := g.owners[owner]
	after := tally{before.live + change.live, before.succeeded + change.succeeded}
	if before.continuing() {
		g.continuing--
	}
	if after.continuing() {
		g.continuing++
	}
	if after == (tally{}) {
		delete(g.owners, owner)
	} else {
		g.owners[owner] = after
	}
}

func (g *gang) minMember() int {
	return max(1, int(g.group.Spec.MinMember))
}

func (g *gang) placed() int {
	return g.count[binding] + g.count[bound]
}

func (g *gang) present() int {
	return len(g.members) - g.count[absent]
}

// complete reports whether enough members exist to try the gang.
func (g *gang) complete() bool {
	return g.group != nil && g.present() >= g.minMember()
}

// hasQuorum reports whether the gang has been whole and is still the same run. A run is over
// once no member is on a node, unless a controller is following members that succeeded with more.
func (g *gang) hasQuorum() bool {
	if g.group == nil {
		return false
	}
	enough := g.placed()+g.count[waiting] >= g.minMember()
	return enough || g.continuing > 0 || g.placed() > 0 && (g.quorate || g.succeeded+g.failed > 0)
}

// sameArchitecture takes all but a plain "false" for yes, so that a typo cannot split a gang.
func (g *gang) sameArchitecture() bool {
	if g.group == nil {
		return false
	}
	text, set := g.group.Annotations[SameArchitectureAnnotation]
	on, err := strconv.ParseBool(text)
	return set && (on || err != nil)
}

// obstacle says what keeps the members of a gang without quorum from being tried. It is the same
// for all of them and seldom changes, because each new text costs a write for each member.
func (g *gang) obstacle() string {
	switch {
	case g.group == nil:
		return fmt.Sprintf("PodGroup %q does not exist: create it, or remove the pod's label %s", g.name.Name, v1alpha1.PodGroupLabel)
	case !g.complete():
		text := fmt.Sprintf("PodGroup %q has %d of the %d members that it needs", g.name.Name, g.present(), g.minMember())
		if n := g.count[absent]; n > 0 {
			text += fmt.Sprintf(", and %d that are gated, terminating or not scheduled by %s", n, Name)
		}
		return text + ": create the rest, or lower minMember"
	case g.setback.cause != "":
		return fmt.Sprintf("PodGroup %q %s", g.name.Name, g.setback.cause)
	default:
		return fmt.Sprintf("PodGroup %q waits for its turn while another gang assembles", g.name.Name)
	}
}

func isMember(pod *v1.Pod) bool {
	return pod.Labels[v1alpha1.PodGroupLabel] != ""
}

func gangName(pod *v1.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Labels[v1alpha1.PodGroupLabel]}
}

func nameOf(obj metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

func hasFinished(pod *v1.Pod) bool {
	return pod.Status.Phase == v1.PodSucceeded || pod.Status.Phase == v1.PodFailed
}
