// Package plugin is the Berth scheduler plugin: the rules of packages resolve and placement, at the
// scheduling framework's extension points. Another scheduler can import it with app.WithPlugin; it
// then refuses and protects just the same, and its tiers are a Score.
package plugin

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/clock"

	"github.com/berth-scheduler/berth/pkg/placement"
	"github.com/berth-scheduler/berth/pkg/resolve"
)

const (
	// Name is the plugin's name in a profile.
	Name = "Berth"
	// DefaultWeight lets packing outweigh the stock plugins' pull towards empty nodes.
	DefaultWeight = 5
)

// Plugin places a pod where it can run and finish.
type Plugin struct {
	handle   fwk.Handle
	clock    clock.WithDelayedExecution
	rules    *placement.Rules
	resolver *resolve.Resolver
	nodes    nodeCache
	guard    *guard
	spread   spreadCounter
	// exactTiers is set when the scheduler searches tier by tier, so that Score need not rank them.
	exactTiers bool
}

var (
	_ fwk.PreEnqueuePlugin  = (*Plugin)(nil)
	_ fwk.PreFilterPlugin   = (*Plugin)(nil)
	_ fwk.FilterPlugin      = (*Plugin)(nil)
	_ fwk.ScorePlugin       = (*Plugin)(nil)
	_ fwk.SignPlugin        = (*Plugin)(nil)
	_ fwk.EnqueueExtensions = (*Plugin)(nil)
)

// New builds the plugin for one profile.
func New(ctx context.Context, obj runtime.Object, h fwk.Handle) (fwk.Plugin, error) {
	return NewWithClock(ctx, obj, h, clock.RealClock{})
}

// NewWithClock is New with the clock by which protections expire.
func NewWithClock(ctx context.Context, obj runtime.Object, h fwk.Handle, c clock.WithDelayedExecution) (fwk.Plugin, error) {
	args, err := DecodeArgs(obj)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ArgsKind, err)
	}
	pl := &Plugin{handle: h, clock: c}
	if pl.rules, err = args.rules(); err != nil {
		return nil, err
	}
	if pl.resolver, err = resolve.New(ctx, args.Images, h.ClientSet(), h.SharedInformerFactory()); err != nil {
		return nil, err
	}
	activate := func(pods []*v1.Pod) { pl.activate(klog.FromContext(ctx), pods) }
	pl.resolver.Subscribe(activate)
	if pl.guard, err = newGuard(h, pl.rules, args.Protection, c, activate); err != nil {
		return nil, err
	}
	return pl, nil
}

// Of finds a profile's instance; nil if the plugin is disabled. It works from EventsToRegister on.
func Of(h fwk.Handle) *Plugin {
	pl, _ := Sibling[*Plugin](h)
	return pl
}

// Sibling finds the live plugin of type T in a profile. It works from EventsToRegister on, since
// a profile's plugins are built in no particular order.
func Sibling[T fwk.Plugin](h fwk.Handle) (T, bool) {
	if profile, ok := h.(interface {
		EnqueueExtensions() []fwk.EnqueueExtensions
	}); ok {
		for _, candidate := range profile.EnqueueExtensions() {
			if found, ok := candidate.(T); ok {
				return found, true
			}
		}
	}
	var none T
	return none, false
}

// Name implements fwk.Plugin.
func (pl *Plugin) Name() string { return Name }

// Resolver gives pods' platforms.
func (pl *Plugin) Resolver() *resolve.Resolver { return pl.resolver }

// Rules gives the configured placement rules.
func (pl *Plugin) Rules() *placement.Rules { return pl.rules }

// Protection gives the hold by which victim withstands preemptor, namespaces and priorities considered.
func (pl *Plugin) Protection(victim *v1.Pod, preemptorPriority int32) placement.Hold {
	return pl.guard.hold(victim, preemptorPriority)
}

// SearchedByTier tells the plugin, before scheduling starts, that the scheduler follows Cycle.Tier.
func (pl *Plugin) SearchedByTier() { pl.exactTiers = true }

func (pl *Plugin) activate(logger klog.Logger, pods []*v1.Pod) {
	own := make(map[string]*v1.Pod, len(pods))
	for _, pod := range pods {
		if pod.Spec.SchedulerName == pl.handle.ProfileName() {
			own[string(pod.UID)] = pod
		}
	}
	if len(own) > 0 {
		pl.handle.Activate(logger, own)
	}
}
