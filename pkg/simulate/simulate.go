// Package simulate runs Berth's own scheduler over files or a snapshot, and says where pods would go and why.
package simulate

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/placement"
	"github.com/berth-scheduler/berth/pkg/simulate/input"
	"github.com/berth-scheduler/berth/pkg/simulate/workload"
)

// Options are the inputs of Simulate and Explain besides the objects.
type Options struct {
	// ConfigFile is the scheduler's configuration. Without one, it is the one installed in Live, or else the defaults.
	ConfigFile string
	// Live is the cluster that the objects came from, if any. It is only read.
	Live kubernetes.Interface
	// Offline keeps any registry from being asked.
	Offline bool
	// Replace places running pods afresh too.
	Replace bool
	// Compare runs the stock scheduler as well.
	Compare bool
	// Progress, if set, is told now and then what is being done.
	Progress func(activity string)
}

// Simulate places the pods that need a node. The same objects and options give the same result.
func Simulate(ctx context.Context, objects *input.Set, options Options) (*Result, error) {
	ctx, stop := quietContext(ctx)
	defer stop()
	s, err := prepare(ctx, objects, options)
	if err != nil {
		return nil, err
	}
	berth, err := s.berth(ctx)
	if err != nil {
		return nil, err
	}
	if err := berth.run(ctx); err != nil {
		return nil, err
	}
	result := s.report(berth)
	if options.Compare {
		stock, err := s.stock(ctx)
		if err != nil {
			return nil, err
		}
		if err := stock.run(ctx); err != nil {
			return nil, err
		}
		result.addStock(berth, stock)
	}
	return result, nil
}

// quietContext drops the scheduler's log, which would only repeat the result. Cancelling it ends the scheduler.
func quietContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithCancel(klog.NewContext(ctx, logr.Discard()))
}

// simulation is the state that each scheduler starts from.
type simulation struct {
	Options
	cluster *workload.Cluster
	config  *configuration
	// started is the one moment at which the whole simulation takes place.
	started time.Time
}

func prepare(ctx context.Context, objects *input.Set, options Options) (*simulation, error) {
	if options.Progress == nil {
		options.Progress = func(string) {}
	}
	config, err := configure(ctx, objects, options)
	if err != nil {
		return nil, err
	}
	cluster, err := workload.Build(ctx, objects)
	if err != nil {
		return nil, err
	}
	for _, pod := range cluster.Pods {
		if options.Replace && isMovable(pod.Pod) {
			cluster.Lift(pod)
		}
	}
	return &simulation{Options: options, cluster: cluster, config: config, started: time.Now()}, nil
}

// isMovable reports whether a pod is on a node that a scheduler chose, and is not on its way out.
func isMovable(pod *v1.Pod) bool {
	_, static := pod.Annotations[v1.MirrorPodAnnotationKey]
	return pod.Spec.NodeName != "" && pod.DeletionTimestamp == nil && !static && !placement.IsDaemon(pod)
}

func (s *simulation) inputs() Inputs {
	objects := s.cluster.Objects
	return Inputs{Configuration: s.config.source, Missing: s.cluster.Missing, Skipped: objects.Skipped, Notes: objects.Notes}
}
