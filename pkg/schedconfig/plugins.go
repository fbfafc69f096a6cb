package schedconfig

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/validation/field"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/berth-scheduler/berth/pkg/coscheduling"
	"github.com/berth-scheduler/berth/pkg/plugin"
)

// successors maps the plugins removed since v1beta3 to those that do their work.
var successors = map[string]string{
	"AzureDiskLimits": names.NodeVolumeLimits,
	"CinderLimits":    names.NodeVolumeLimits,
	"EBSLimits":       names.NodeVolumeLimits,
	"GCEPDLimits":     names.NodeVolumeLimits,
	"SelectorSpread":  names.PodTopologySpread,
}

var builtIn = sync.OnceValue(func() []string {
	return slices.AppendSeq([]string{plugin.Name, coscheduling.Name}, maps.Keys(plugins.NewInTreeRegistry()))
})

func isKnown(name string) bool {
	return successors[name] != "" || slices.Contains(builtIn(), name)
}

// checkProfiles refuses plugins that do not exist, and decodes args in place.
func checkProfiles(file *configv1.KubeSchedulerConfiguration) error {
	var faults []error
	for path, profile := range profiles(file) {
		for point, set := range Points(profile.Plugins) {
			for i, enabled := range set.Enabled {
				faults = append(faults, checkName(path.Child("plugins", point, "enabled").Index(i), enabled.Name))
			}
		}
		for i := range profile.PluginConfig {
			faults = append(faults, decodeArgs(path.Child("pluginConfig").Index(i), &profile.PluginConfig[i]))
		}
	}
	return errors.Join(faults...)
}

func checkName(path *field.Path, name string) error {
	if isKnown(name) {
		return nil
	}
	advice := "remove it; there are only kube-scheduler's own plugins, " + plugin.Name + " and " + coscheduling.Name
	for _, known := range builtIn() {
		if strings.EqualFold(known, strings.TrimSpace(name)) {
			advice = "write " + known
		}
	}
	return fmt.Errorf("%s: plugin %q does not exist in Berth: %s", path.Child("name"), name, advice)
}

// replaceRemovedPlugins enables successors in place of removed plugins. To
// disable a removed plugin says nothing of its successor, which does more.
func replaceRemovedPlugins(file *configv1.KubeSchedulerConfiguration) (notes []string) {
	note := func(path *field.Path, name string) {
		notes = append(notes, fmt.Sprintf("%s: %s was removed from Kubernetes; %s does its work", path, name, successors[name]))
	}
	for path, profile := range profiles(file) {
		for point, set := range Points(profile.Plugins) {
			for _, name := range replaceInSet(profile.Plugins, set) {
				note(path.Child("plugins", point), name)
			}
		}
		profile.PluginConfig = slices.DeleteFunc(profile.PluginConfig, func(entry configv1.PluginConfig) bool {
			if successors[entry.Name] == "" {
				return false
			}
			note(path.Child("pluginConfig"), entry.Name)
			return true
		})
	}
	return notes
}

func replaceInSet(all *configv1.Plugins, set *configv1.PluginSet) (removed []string) {
	var enabled []configv1.Plugin
	for _, entry := range set.Enabled {
		if successor := successors[entry.Name]; successor != "" {
			removed = append(removed, entry.Name)
			listed := lists(set.Enabled, successor) || lists(enabled, successor)
			// Listing a plugin that runs anyway would only reset its weight.
			if listed || entry.Weight == nil && runsAt(all, set, successor) {
				continue
			}
			entry.Name = successor
		}
		enabled = append(enabled, entry)
	}
	set.Enabled = enabled
	return removed
}
