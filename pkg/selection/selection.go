// Package selection chooses a node for a pod, in place of kube-scheduler's SchedulePod. It searches
// tier by tier, so that the best tier with room always wins, and it remembers what the plugins said
// of each node for each class of equal pods, so that a decision costs only the nodes that changed.
//
// Every verdict and score comes from the profile's own plugins, and the chosen node always passes
// them afresh. What a tier means is the Policy's business.
package selection

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/utils/clock"
)

// Policy is a plugin that sorts nodes into tiers. Its Filter reads only the Node object, and may
// refuse only nodes of the last tier.
// Its Score may read only the node, the node's pods, and what a class holds of the pod.
type Policy interface {
	fwk.Plugin
	// Rank is called once in a cycle, after every PreFilter.
	Rank(ctx context.Context, state fwk.CycleState, pod *v1.Pod) (Ranking, *fwk.Status)
}

// Ranking is a Policy's view of one pod.
type Ranking interface {
	// Class sums up what the Policy reads from the pod beyond its tolerations and node selection.
	// Its Filter may also read the images, and its Score the requests.
	Class() string
	// Tier is below Options.Tiers, lower is better, and it depends on the Node object alone.
	Tier(node fwk.NodeInfo) int
	// SeeksPinned reports whether every pinned node must be a candidate.
	SeeksPinned() bool
}

// Classifier is a plugin whose Filter reads only the Node object and what Class sums up. Any other
// unknown Filter turns the cache off for the pods that it does not skip.
type Classifier interface {
	Class(state fwk.CycleState) string
}

// Profile is a scheduling profile that has a Policy. Other profiles keep the stock function.
type Profile struct {
	Policy Policy
	Config config.KubeSchedulerProfile
}

// Options configures Install.
type Options struct {
	Profiles []Profile
	// Tiers is how many tiers there are.
	Tiers int
	// Pinned reports whether a node is pinned, and when its scores next change without an event.
	Pinned func(fwk.NodeInfo) (bool, time.Time)
	// PercentageOfNodesToScore is the configuration's, for profiles that set none.
	PercentageOfNodesToScore int32
	Clock                    clock.PassiveClock
	// Seed makes ties repeatable; zero draws one.
	Seed uint64
}

type scheduleFunc = func(context.Context, framework.Framework, fwk.CycleState, *framework.QueuedPodInfo) (scheduler.ScheduleResult, error)

// selector is used by the scheduling goroutine alone.
type selector struct {
	stock     scheduleFunc
	extenders []fwk.Extender
	profiles  map[string]*profile
	tiers     int
	table     *table
	classes   *simplelru.LRU[string, *class]
	tierings  *simplelru.LRU[string, *tiering]
	random    *rand.Rand
}

// Install takes over node selection. Call it before the scheduler's informers start. The diagnosis
// in a FitError that it returns holds until the next decision.
func Install(ctx context.Context, sched *scheduler.Scheduler, opts Options) error {
	registerMetrics()
	if opts.Seed == 0 {
		opts.Seed = rand.Uint64()
	}
	classes, err := simplelru.NewLRU[string, *class](maxClasses, nil)
	if err != nil {
		return err
	}
	tierings, err := simplelru.NewLRU[string, *tiering](maxClasses, nil)
	if err != nil {
		return err
	}
	s := &selector{
		stock: sched.SchedulePod, extenders: sched.Extenders, profiles: map[string]*profile{}, tiers: opts.Tiers,
		classes: classes, tierings: tierings, random: rand.New(rand.NewPCG(opts.Seed, 0)),
	}
	s.table = &table{pinned: opts.Pinned, clock: opts.Clock, onReload: s.forgetClasses}
	for _, p := range opts.Profiles {
		name := p.Config.SchedulerName
		if s.profiles[name], err = newProfile(ctx, sched.Profiles[name], p, opts.PercentageOfNodesToScore); err != nil {
			return err
		}
		sched.Profiles[name] = narrowedPreemption{Framework: sched.Profiles[name], table: s.table}
	}
	sched.Cache = &journal{Cache: sched.Cache, table: s.table}
	sched.SchedulePod = s.schedulePod
	return nil
}

func (s *selector) schedulePod(ctx context.Context, f framework.Framework, state fwk.CycleState, queued *framework.QueuedPodInfo) (scheduler.ScheduleResult, error) {
	p := s.profiles[f.ProfileName()]
	// PodGroup cycles and resizes work on a part of the snapshot that only upstream knows.
	if p == nil || s.table.size() == 0 || state.IsPodGroupSchedulingCycle() || queued.Pod.Spec.NodeName != "" {
		count(pathStock, reasonUnsupported)
		return s.stock(ctx, f, state, queued)
	}
	d := &decision{selector: s, profile: p, state: state, queued: queued, pod: queued.Pod}
	result, err := d.decide(ctx)
	nodesEvaluated.Add(float64(d.evaluated))
	return result, err
}

const (
	// A class costs about 40 bytes a node, and a tiering 12. These bounds keep them near 60 MiB up to 20,000 nodes.
	classEntries = 1_250_000
	minClasses   = 64
	maxClasses   = 1024
)

func (s *selector) forgetClasses() {
	s.classes.Purge()
	s.tierings.Purge()
	kept := min(maxClasses, max(minClasses, classEntries/max(1, s.table.size())))
	s.classes.Resize(kept)
	s.tierings.Resize(kept)
}
