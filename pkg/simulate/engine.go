package simulate

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	testclock "k8s.io/utils/clock/testing"

	"github.com/berth-scheduler/berth/pkg/coscheduling"
	"github.com/berth-scheduler/berth/pkg/plugin"
	"github.com/berth-scheduler/berth/pkg/server"
	"github.com/berth-scheduler/berth/pkg/simulate/memory"
)

// seed fixes how ties are broken.
const seed = 1

// engine drives a real scheduler from one goroutine. It stands in for the queue and the API server, and leaves every
// decision to the scheduler's plugins.
type engine struct {
	*simulation
	name     string
	memory   *memory.Cluster
	sched    *scheduler.Scheduler
	snapshot *cache.Snapshot
	profiles map[string]*profile
	// fallback takes the pods that name another scheduler.
	fallback *profile
	// gangs is nil unless a profile has Coscheduling.
	gangs *coscheduling.Plugin
	queue *queue

	tasks []*task
	byUID map[types.UID]*task
	// waiters are parked at Permit.
	waiters []*task
	// changes counts all that has changed on the nodes, and binds the changes that are final.
	changes, binds int
	// lowestPriority is that of any pod on a node.
	lowestPriority int32
	// lastRefused holds, for each controller, its latest pod that fitted nowhere.
	lastRefused map[types.UID]*task
	// watched is the pod being explained, if any.
	watched *watch
}

// profile is a scheduling profile and its plugins of interest, which are nil if disabled.
type profile struct {
	framework.Framework
	berth      *plugin.Plugin
	preemption *preemptor
}

func (s *simulation) berth(ctx context.Context) (*engine, error) {
	return s.newEngine(ctx, "Berth", s.config.Scheduler.Profiles[0].SchedulerName, func(c server.Cluster, options ...scheduler.Option) (*scheduler.Scheduler, error) {
		return server.NewScheduler(ctx, s.config.Scheduler, c, seed, options...)
	})
}

func (s *simulation) stock(ctx context.Context) (*engine, error) {
	return s.newEngine(ctx, "kube-scheduler", v1.DefaultSchedulerName, func(c server.Cluster, options ...scheduler.Option) (*scheduler.Scheduler, error) {
		return scheduler.New(ctx, c.Client, c.Informers, nil, c.Recorders, options...)
	})
}

type assembly func(server.Cluster, ...scheduler.Option) (*scheduler.Scheduler, error)

func (s *simulation) newEngine(ctx context.Context, name, fallback string, assemble assembly) (*engine, error) {
	e := &engine{
		simulation: s, name: name, memory: memory.New(ctx, s.Live), snapshot: cache.NewEmptySnapshot(), profiles: map[string]*profile{},
		byUID: map[types.UID]*task{}, lastRefused: map[types.UID]*task{}, lowestPriority: highestPriority,
	}
	var err error
	e.sched, err = assemble(server.Cluster{
		Client: e.memory.Client, Informers: e.memory.Informers, PodGroups: e.memory.PodGroups, Clock: testclock.NewFakeClock(s.started),
		Recorders: func(string) events.EventRecorderLogger { return &events.FakeRecorder{} },
	}, scheduler.WithNodeInfoSnapshot(e.snapshot), scheduler.WithParallelism(1))
	if err != nil {
		return nil, err
	}
	e.queue = newQueue(e.sched.SchedulingQueue, e.sched.Profiles[fallback].QueueSortFunc())
	e.sched.SchedulingQueue = e.queue
	for name, f := range e.sched.Profiles {
		f.SetPodActivator(e.queue)
		f.SetPodNominator(e.queue)
		e.profiles[name] = &profile{Framework: f, berth: plugin.Of(f), preemption: newPreemptor(f, &e.lowestPriority)}
		if gangs := coscheduling.Of(f); gangs != nil {
			e.gangs = gangs
			gangs.StopClock()
		}
	}
	e.fallback = e.profiles[fallback]
	if err := e.load(ctx); err != nil {
		return nil, err
	}
	e.awaitImages(ctx)
	return e, ctx.Err()
}
