// Package coscheduling places the pods of a scheduler-plugins PodGroup together or not at all.
//
// One gang has the turn at a time. Its members take nodes one by one and wait at Permit until
// minMember have one; once that is out of reach, they all let go and the turn passes on. The
// package wakes its pods itself, so the scheduler's queue only ever holds those that can move.
package coscheduling

import (
	"context"
	"errors"
	"fmt"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling"
	"sigs.k8s.io/scheduler-plugins/pkg/generated/clientset/versioned"

	"github.com/berth-scheduler/berth/pkg/plugin"
	"github.com/berth-scheduler/berth/pkg/resolve"
)

// SameArchitectureAnnotation on a PodGroup keeps all its members on one CPU architecture.
const SameArchitectureAnnotation = "berth/same-architecture"

// Plugin is one profile's Coscheduling. The profiles of a scheduler share their gangs and the turn.
type Plugin struct {
	gangs  *coordinator
	handle fwk.Handle
	args   *Args

	// These are known once the profile is complete.
	hasFilter bool
	resolve   func(*v1.Pod) resolve.Result // nil without the Berth plugin
	preferred []string
}

var (
	_ fwk.QueueSortPlugin   = (*Plugin)(nil)
	_ fwk.PreEnqueuePlugin  = (*Plugin)(nil)
	_ fwk.EnqueueExtensions = (*Plugin)(nil)
	_ fwk.PreFilterPlugin   = (*Plugin)(nil)
	_ fwk.FilterPlugin      = (*Plugin)(nil)
	_ fwk.PostFilterPlugin  = (*Plugin)(nil)
	_ fwk.ReservePlugin     = (*Plugin)(nil)
	_ fwk.PermitPlugin      = (*Plugin)(nil)
	_ fwk.PostBindPlugin    = (*Plugin)(nil)
	_ fwk.SignPlugin        = (*Plugin)(nil)
)

// Factory gives the plugin's factory for one scheduler. With a nil client, one is built from the
// scheduler's kubeconfig. The plugin's informers start with the scheduler's own.
func Factory(client versioned.Interface) frameworkruntime.PluginFactory {
	var gangs *coordinator
	return func(ctx context.Context, obj runtime.Object, h fwk.Handle) (fwk.Plugin, error) {
		args, err := DecodeArgs(obj)
		if err != nil {
			return nil, err
		}
		if gangs == nil {
			if gangs, err = newCoordinator(ctx, h, client); err != nil {
				return nil, err
			}
		}
		pl := &Plugin{gangs: gangs, handle: h, args: args}
		gangs.profiles[h.ProfileName()] = pl
		return pl, nil
	}
}

// Of gives a profile's live instance, or nil if the plugin is not enabled there.
func Of(h fwk.Handle) *Plugin {
	pl, _ := plugin.Sibling[*Plugin](h)
	return pl
}

// Needs lists the rights that the plugin needs beyond a scheduler's.
func Needs() []authorizationv1.ResourceAttributes {
	return []authorizationv1.ResourceAttributes{
		{Verb: "list", Group: scheduling.GroupName, Resource: "podgroups"},
		{Verb: "watch", Group: scheduling.GroupName, Resource: "podgroups"},
		{Verb: "patch", Group: scheduling.GroupName, Resource: "podgroups", Subresource: "status"},
	}
}

// Name returns the plugin's name.
func (pl *Plugin) Name() string {
	return Name
}

// EventsToRegister lists what can make room for a gang. It is also the first call made on a
// complete profile, so the plugin meets the profile's other plugins here.
func (pl *Plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	profile, ok := pl.handle.(framework.Framework)
	if !ok {
		return nil, fmt.Errorf("%s needs kube-scheduler's own framework, got %T", Name, pl.handle)
	}
	points := profile.ListPlugins()
	if err := checkPoints(points); err != nil {
		return nil, err
	}
	pl.hasFilter = listed(points.Filter)
	if berth := plugin.Of(pl.handle); berth != nil {
		pl.resolve, pl.preferred = berth.Resolver().Resolve, berth.Rules().PreferredArchitectures
		berth.Resolver().Subscribe(pl.gangs.platformsChanged)
	}
	pl.guardPreemption()
	return pl.gangs.hints(), nil
}

func checkPoints(points *config.Plugins) error {
	var errs []error
	require := func(name string, set config.PluginSet) {
		if !listed(set) {
			errs = append(errs, fmt.Errorf("%s is not enabled at %s, which gangs need: list it there or under multiPoint", Name, name))
		}
	}
	require("preFilter", points.PreFilter)
	require("postFilter", points.PostFilter)
	require("reserve", points.Reserve)
	require("permit", points.Permit)
	return errors.Join(errs...)
}

func listed(set config.PluginSet) bool {
	return slices.ContainsFunc(set.Enabled, func(p config.Plugin) bool { return p.Name == Name })
}

// SignPod leaves upstream's batching on for lone pods. A member's nodes depend on its gang.
func (pl *Plugin) SignPod(_ context.Context, pod *v1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	if isMember(pod) {
		return nil, fwk.NewStatus(fwk.Unschedulable, "members of a gang are not batched")
	}
	return nil, nil
}
