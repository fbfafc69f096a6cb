package coscheduling

import (
	"context"
	"errors"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"sigs.k8s.io/scheduler-plugins/pkg/generated/clientset/versioned"
)

// gatheringTime is how long an incomplete gang must stop growing before its members are marked
// Unschedulable. Controllers create pods one by one, and each mark is a write.
const gatheringTime = 3 * time.Second

// coordinator holds a scheduler's gangs.
//
// The scheduling queue calls PreEnqueue, Less and the hints under its own lock, which waking a pod
// takes too. So those only use mu and never wake; all else wakes through unlock.
type coordinator struct {
	logger   klog.Logger
	handle   fwk.Handle
	client   versioned.Interface
	pods     corelisters.PodLister
	nodes    corelisters.NodeLister
	handlers []cache.DoneChecker
	profiles map[string]*Plugin
	// hearsReturns is set by PaceReleases.
	hearsReturns bool

	mu      sync.Mutex
	gangs   map[types.NamespacedName]*gang
	members map[types.NamespacedName]*member
	// sociable are the failed gangs that a newly bound pod may help.
	sociable sets.Set[*gang]
	line     line
	turn     *attempt
	attempts uint64
	toWake   map[string]*v1.Pod
	stopped  *time.Time                                                 // the time, if the clock is stopped
	reports  workqueue.TypedRateLimitingInterface[types.NamespacedName] // nil unless leading
}

func newCoordinator(ctx context.Context, h fwk.Handle, client versioned.Interface) (*coordinator, error) {
	if client == nil {
		var err error
		if client, err = connect(h.KubeConfig()); err != nil {
			return nil, err
		}
	}
	registerMetrics()
	core := h.SharedInformerFactory().Core().V1()
	c := &coordinator{
		logger:   klog.FromContext(ctx).WithName(Name),
		handle:   h,
		client:   client,
		pods:     core.Pods().Lister(),
		nodes:    core.Nodes().Lister(),
		profiles: map[string]*Plugin{},
		gangs:    map[types.NamespacedName]*gang{},
		members:  map[types.NamespacedName]*member{},
		sociable: sets.New[*gang](),
	}
	context.AfterFunc(ctx, c.stopClock)
	return c, c.watch(h.SharedInformerFactory())
}

func connect(kubeconfig *rest.Config) (versioned.Interface, error) {
	if kubeconfig == nil {
		return nil, errors.New("there is no kubeconfig to read PodGroups with")
	}
	kubeconfig = rest.CopyConfig(kubeconfig)
	// The scheduler speaks protobuf, which custom resources do not.
	kubeconfig.ContentType, kubeconfig.AcceptContentTypes = "application/json", "application/json"
	return versioned.NewForConfig(kubeconfig)
}

// unlock releases mu, and then hands the pods to wake to the scheduling queue.
func (c *coordinator) unlock() {
	pods := c.toWake
	c.toWake = nil
	c.mu.Unlock()
	if len(pods) > 0 {
		c.handle.Activate(c.logger, pods)
	}
}

// member gives the pod's record, or nil if the informer has not reported this pod.
func (c *coordinator) member(pod *v1.Pod) *member {
	if m := c.members[nameOf(pod)]; m != nil && m.pod.UID == pod.UID {
		return m
	}
	return nil
}

// admits reports whether a member has business in a scheduling cycle: to find a node, to be told
// why it gets none, or to lose a nomination, which would hold room and mislead autoscalers.
func (c *coordinator) admits(m *member) bool {
	g := m.gang
	return g.quorate || c.attemptOf(g) != nil || g.announced != "" && (!m.told || m.pod.Status.NominatedNodeName != "")
}

func (c *coordinator) wake(m *member) {
	if !m.queued() || m.returning || !c.admits(m) {
		return
	}
	if c.toWake == nil {
		c.toWake = map[string]*v1.Pod{}
	}
	c.toWake[string(m.pod.UID)] = m.pod
}

// retry gives each queued member a fresh try.
func (c *coordinator) retry(g *gang) {
	for _, m := range g.members {
		if m.queued() {
			m.setState(pending)
			c.wake(m)
		}
	}
}

// review draws the consequences of any change to a gang, or of time passing.
func (c *coordinator) review(g *gang) {
	c.reviewQuorum(g)
	if c.hasTurn(g) {
		c.reviewAttempt(c.turn)
	}
	if !c.hasTurn(g) {
		c.reviewIdle(g)
	}
	c.offerTurn()
	c.setAlarm(g)
	c.reportSoon(g)
	if g.group == nil && len(g.members) == 0 && g.succeeded+g.failed == 0 {
		g.alarm.stop()
		c.sociable.Delete(g)
		delete(c.gangs, g.name)
	}
}

func (c *coordinator) reviewQuorum(g *gang) {
	was := g.quorate
	g.quorate = g.hasQuorum()
	if g.quorate && !was {
		g.setback.cause, g.announced = "", ""
		c.answerWaiters(g, binding)
		c.retry(g)
	}
	if g.placed() == 0 && g.architecture != "" {
		g.architecture = ""
		c.retry(g)
	}
}

// reviewIdle keeps a gang that does not have the turn in or out of the line for it.
func (c *coordinator) reviewIdle(g *gang) {
	now := c.now()
	switch {
	case g.quorate:
		c.line.leave(g)
	case g.complete() && !now.Before(g.setback.retryAt()):
		c.line.join(g, now)
	case !g.complete() && now.Before(g.grewAt.Add(gatheringTime)):
		c.line.leave(g)
		g.announced = ""
	default:
		c.line.leave(g)
		c.announce(g)
	}
}

// announce sends members through a cycle that marks them Unschedulable with the gang's obstacle.
// Autoscalers add nodes only for pods so marked.
func (c *coordinator) announce(g *gang) {
	obstacle := g.obstacle()
	if g.announced == obstacle {
		return
	}
	g.announced = obstacle
	for _, m := range g.members {
		// A refused member's own verdict says more, as long as the gang is complete.
		m.told = m.state == refused && g.complete()
		c.wake(m)
	}
}
