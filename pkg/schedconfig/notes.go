package schedconfig

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/features"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/berth-scheduler/berth/pkg/plugin"
)

// upstreamQPS is what a file holds if it began as kube-scheduler's own dump.
const upstreamQPS = 50

// notes points out what a valid, defaulted file gives up, perhaps unawares.
func notes(file *configv1.KubeSchedulerConfiguration) []string {
	var all []string
	if qps := file.ClientConnection.QPS; qps > 0 && qps <= upstreamQPS {
		all = append(all, fmt.Sprintf("clientConnection.qps: binds at most %g pods a second; remove qps and burst for %d", qps, defaultQPS))
	}
	for _, profile := range profiles(file) {
		for _, note := range profileNotes(profile) {
			all = append(all, fmt.Sprintf("profile %q: %s", *profile.SchedulerName, note))
		}
	}
	return all
}

func profileNotes(profile *configv1.KubeSchedulerProfile) []string {
	notes := append(berthNotes(profile.Plugins), lostPlugins(profile.Plugins)...)
	if *profile.SchedulerName == v1.DefaultSchedulerName {
		notes = append(notes, "kube-scheduler takes the same pods; rename the profile unless Berth replaces it")
	}
	for point, set := range Points(profile.Plugins) {
		for _, disabled := range set.Disabled {
			if disabled.Name != everyPlugin && !isKnown(disabled.Name) {
				notes = append(notes, fmt.Sprintf("%s disables %q, which does not exist; check its spelling, or remove it", point, disabled.Name))
			}
		}
	}
	return notes
}

func berthNotes(plugins *configv1.Plugins) []string {
	var notes []string
	if !runsAt(plugins, &plugins.Filter, plugin.Name) {
		notes = append(notes, "Berth's Filter is off, so pods can land on a platform that their images lack, "+
			"or on a departing node; enable Berth under multiPoint, and do not disable it under filter")
	} else if !runsAt(plugins, &plugins.Score, plugin.Name) {
		notes = append(notes, "Berth's Score is off, so pods that pin their nodes are not packed and "+
			"preferredArchitectures has no effect; enable Berth under score")
	}
	return notes
}

// lostPlugins finds the plugins that "*" turns off although they are newer
// than the lists that people copy.
func lostPlugins(plugins *configv1.Plugins) []string {
	gate := utilfeature.DefaultFeatureGate
	var notes []string
	for _, newer := range []struct {
		name      string
		point     *configv1.PluginSet
		isDefault bool
		loss      string
	}{
		{names.SchedulingGates, &plugins.PreEnqueue, true, "gated pods are tried, and fail to bind"},
		{names.DynamicResources, &plugins.Filter, gate.Enabled(features.DynamicResourceAllocation), "pods' resource claims are ignored"},
		{names.NodeDeclaredFeatures, &plugins.Filter, gate.Enabled(features.NodeDeclaredFeatures), "pods can land on nodes that lack a feature they need"},
	} {
		byName := lists(plugins.MultiPoint.Disabled, newer.name) || lists(newer.point.Disabled, newer.name)
		if newer.isDefault && !byName && !runsAt(plugins, newer.point, newer.name) {
			notes = append(notes, fmt.Sprintf(`"*" also disables %s, so %s; enable it beside the others`, newer.name, newer.loss))
		}
	}
	return notes
}
