package server

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"
	appconfig "k8s.io/kubernetes/cmd/kube-scheduler/app/config"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"

	"github.com/berth-scheduler/berth/pkg/coscheduling"
	"github.com/berth-scheduler/berth/pkg/gate"
	"github.com/berth-scheduler/berth/pkg/plugin"
	"github.com/berth-scheduler/berth/pkg/resolve"
)

// Run schedules until the context ends, by kube-scheduler's options.
func Run(ctx context.Context, opts *options.Options) error {
	if err := configure(ctx, opts); err != nil {
		return err
	}
	watchdog := newWatchdog()
	cc, err := connect(ctx, opts, watchdog)
	if err != nil {
		return err
	}
	sched, duties, err := assemble(ctx, cc, opts.WriteConfigTo)
	if err != nil {
		return err
	}
	rights := schedulerRights(cc.ComponentConfig.LeaderElection)
	for _, d := range duties {
		rights = append(rights, d.needs...)
	}
	if err := checkRights(ctx, cc.Client, rights); err != nil {
		return err
	}
	metadataClient, err := metadata.NewForConfig(cc.KubeConfig)
	if err != nil {
		return err
	}
	whenLeading(sched, func() {
		if cc.LeaderElection != nil {
			catchUp(ctx, sched, metadataClient)
		}
		for _, d := range duties {
			go d.run(ctx)
		}
	})

	stopped := make(chan error, 1)
	go func() { stopped <- app.Run(ctx, cc, sched) }()
	select {
	case err := <-watchdog.failed:
		return err
	case err := <-stopped:
		if ctx.Err() != nil {
			return nil // Upstream reports even a requested stop as an error.
		}
		return err
	}
}

// connect is upstream's configuration, with clients whose reads outlast an outage and are seen by the watchdog.
func connect(ctx context.Context, opts *options.Options, w *watchdog) (*appconfig.CompletedConfig, error) {
	c, err := opts.Config(ctx)
	if err != nil {
		return nil, err
	}
	c.KubeConfig = rest.AddUserAgent(rest.CopyConfig(c.KubeConfig), "scheduler")
	c.KubeConfig.Wrap(redial)
	c.KubeConfig.Wrap(w.wrap)
	if c.Client, err = kubernetes.NewForConfig(c.KubeConfig); err != nil {
		return nil, err
	}
	dynamicClient, err := dynamic.NewForConfig(c.KubeConfig)
	if err != nil {
		return nil, err
	}
	informerName, err := cache.NewInformerName("kube-scheduler")
	if err != nil {
		return nil, err
	}
	c.InformerFactory = scheduler.NewInformerFactory(c.Client, 0, informerName)
	c.DynInformerFactory = dynamicinformer.NewDynamicSharedInformerFactory(dynamicClient, 0)
	return new(c.Complete()), nil
}

// duty is work that only the leader does, with the rights that it takes.
type duty struct {
	run   func(context.Context)
	needs []right
}

func assemble(ctx context.Context, cc *appconfig.CompletedConfig, writeConfigTo string) (*scheduler.Scheduler, []duty, error) {
	binds := newBindLimit()
	recorders, err := startEvents(ctx, cc.KubeConfig, binds.busy)
	if err != nil {
		return nil, nil, err
	}
	cluster := Cluster{Client: cc.Client, Informers: cc.InformerFactory, Dynamic: cc.DynInformerFactory, Recorders: recorders}
	var expanded []config.KubeSchedulerProfile
	sched, err := NewScheduler(ctx, &cc.ComponentConfig, cluster, 0,
		scheduler.WithKubeConfig(cc.KubeConfig),
		scheduler.WithPodMaxInUnschedulablePodsDuration(cc.PodMaxInUnschedulablePodsDuration),
		scheduler.WithBuildFrameworkCapturer(func(p config.KubeSchedulerProfile) { expanded = append(expanded, p) }),
	)
	if err != nil {
		return nil, nil, err
	}
	if err := options.LogOrWriteConfig(klog.FromContext(ctx), writeConfigTo, &cc.ComponentConfig, expanded); err != nil {
		return nil, nil, err
	}
	gates, err := gate.New(cc.Client, cc.InformerFactory, resolverFor(sched, cc.ComponentConfig.Profiles))
	if err != nil {
		return nil, nil, err
	}
	duties := []duty{{run: gates.Run, needs: gate.Needs()}}
	for _, profile := range sched.Profiles {
		if gangs := coscheduling.Of(profile); gangs != nil {
			duties = append(duties, duty{run: gangs.Run, needs: coscheduling.Needs()})
		}
	}
	coscheduling.PaceReleases(ctx, sched)
	binds.install(ctx, sched)
	return sched, duties, legacyregistry.CustomRegister(plugin.NewPinCollector(cc.InformerFactory.Core().V1()))
}

// resolverFor picks the resolver of a pod's profile, or for another scheduler's pod the first one.
func resolverFor(sched *scheduler.Scheduler, profiles []config.KubeSchedulerProfile) func(*v1.Pod) *resolve.Resolver {
	var first *resolve.Resolver
	byProfile := map[string]*resolve.Resolver{}
	for _, p := range profiles {
		byProfile[p.SchedulerName] = nil
		if berth := plugin.Of(sched.Profiles[p.SchedulerName]); berth != nil {
			byProfile[p.SchedulerName] = berth.Resolver()
			if first == nil {
				first = berth.Resolver()
			}
		}
	}
	return func(pod *v1.Pod) *resolve.Resolver {
		if own, known := byProfile[pod.Spec.SchedulerName]; known {
			return own
		}
		return first
	}
}
