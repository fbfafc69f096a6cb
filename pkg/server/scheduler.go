// Package server assembles Berth from kube-scheduler and Berth's own parts, and runs it.
package server

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/profile"
	"k8s.io/utils/clock"
	"sigs.k8s.io/scheduler-plugins/pkg/generated/clientset/versioned"

	"github.com/berth-scheduler/berth/pkg/coscheduling"
	"github.com/berth-scheduler/berth/pkg/plugin"
	"github.com/berth-scheduler/berth/pkg/selection"
)

// Cluster is the world that a scheduler works on, real or simulated.
type Cluster struct {
	Client kubernetes.Interface
	// Informers is started by the caller, after NewScheduler.
	Informers informers.SharedInformerFactory
	// Dynamic may be nil.
	Dynamic dynamicinformer.DynamicSharedInformerFactory
	// PodGroups may be nil; Coscheduling then builds a client from scheduler.WithKubeConfig.
	PodGroups versioned.Interface
	Recorders profile.RecorderFactory
	// Clock is what protections expire by; nil is the real one.
	Clock clock.WithDelayedExecution
}

// NewScheduler builds the scheduler behind the binary, the simulator and the benchmarks. A seed
// other than zero makes its choices repeatable.
func NewScheduler(ctx context.Context, cfg *config.KubeSchedulerConfiguration, cluster Cluster, seed uint64, opts ...scheduler.Option) (*scheduler.Scheduler, error) {
	if cluster.Clock == nil {
		cluster.Clock = clock.RealClock{}
	}
	registry := frameworkruntime.Registry{
		plugin.Name: func(ctx context.Context, args runtime.Object, h fwk.Handle) (fwk.Plugin, error) {
			return plugin.NewWithClock(ctx, args, h, cluster.Clock)
		},
		coscheduling.Name: coscheduling.Factory(cluster.PodGroups),
	}
	sched, err := scheduler.New(ctx, cluster.Client, cluster.Informers, cluster.Dynamic, cluster.Recorders, append([]scheduler.Option{
		scheduler.WithComponentConfigVersion(cfg.APIVersion),
		scheduler.WithProfiles(cfg.Profiles...),
		scheduler.WithFrameworkOutOfTreeRegistry(registry),
		scheduler.WithPercentageOfNodesToScore(cfg.PercentageOfNodesToScore),
		scheduler.WithPodInitialBackoffSeconds(cfg.PodInitialBackoffSeconds),
		scheduler.WithPodMaxBackoffSeconds(cfg.PodMaxBackoffSeconds),
		scheduler.WithExtenders(cfg.Extenders...),
		scheduler.WithParallelism(cfg.Parallelism),
	}, opts...)...)
	if err != nil {
		return nil, err
	}

	options := selection.Options{Tiers: plugin.Tiers, Clock: cluster.Clock, Seed: seed}
	if cfg.PercentageOfNodesToScore != nil {
		options.PercentageOfNodesToScore = *cfg.PercentageOfNodesToScore
	}
	for _, p := range cfg.Profiles {
		if berth := plugin.Of(sched.Profiles[p.SchedulerName]); berth != nil {
			berth.SearchedByTier()
			options.Profiles = append(options.Profiles, selection.Profile{Policy: policy{berth}, Config: p})
			options.Pinned = berth.Pinned
		}
	}
	if len(options.Profiles) == 0 {
		return sched, nil
	}
	return sched, selection.Install(ctx, sched, options)
}

// policy joins the plugin to selection, neither of which knows the other.
type policy struct{ *plugin.Plugin }

func (p policy) Rank(ctx context.Context, state fwk.CycleState, pod *v1.Pod) (selection.Ranking, *fwk.Status) {
	return p.Cycle(state, pod), p.AfterPreFilters(ctx, state, pod)
}
