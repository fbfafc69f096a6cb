package schedconfig

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/coscheduling"
	"github.com/berth-scheduler/berth/pkg/plugin"
)

// A second scheduler cannot use upstream's defaults: it would take the first
// one's pods and lease, and bind only 50 pods a second.
const (
	// DefaultName is the name of the default profile and of the lease.
	DefaultName = "berth"
	// DefaultNamespace is the lease's namespace.
	DefaultNamespace = "berth-system"

	defaultQPS   = 1000
	defaultBurst = 2000
)

// setDefaults applies Berth's defaults, and then upstream's to what is left.
func setDefaults(file *configv1.KubeSchedulerConfiguration) {
	lease, client := &file.LeaderElection, &file.ClientConnection
	lease.ResourceName = cmp.Or(lease.ResourceName, DefaultName)
	lease.ResourceNamespace = cmp.Or(lease.ResourceNamespace, DefaultNamespace)
	// With upstream's 2s and its jitter, a standby can take over 4s to see a released lease.
	lease.RetryPeriod.Duration = cmp.Or(lease.RetryPeriod.Duration, time.Second)
	client.QPS = cmp.Or(client.QPS, defaultQPS)
	client.Burst = cmp.Or(client.Burst, defaultBurst)
	// Contention profiling records every blocking event, on the hot path too.
	file.EnableContentionProfiling = cmp.Or(file.EnableContentionProfiling, new(false))

	if len(file.Profiles) == 0 {
		file.Profiles = make([]configv1.KubeSchedulerProfile, 1)
	}
	if len(file.Profiles) == 1 {
		file.Profiles[0].SchedulerName = cmp.Or(file.Profiles[0].SchedulerName, new(DefaultName))
	}
	for _, profile := range profiles(file) {
		profile.Plugins = cmp.Or(profile.Plugins, &configv1.Plugins{})
		addBerth(profile.Plugins)
		closePodGroupPreemption(profile.Plugins)
	}
	chooseQueueSort(file.Profiles)
	scheme.Scheme.Default(file)
}

// addBerth makes Berth behave as the last of upstream's default plugins.
// Upstream appends a profile's own plugins to those, so Berth goes first.
func addBerth(plugins *configv1.Plugins) {
	multi := &plugins.MultiPoint
	if !disables(multi, plugin.Name) {
		entry := configv1.Plugin{Name: plugin.Name}
		if i := indexOf(multi.Enabled, plugin.Name); i >= 0 {
			entry = multi.Enabled[i]
			multi.Enabled = slices.Delete(multi.Enabled, i, i+1)
		}
		multi.Enabled = slices.Insert(multi.Enabled, 0, entry)
	}
	// Upstream would take a missing weight for 1.
	weight := int32(plugin.DefaultWeight)
	for _, list := range [][]configv1.Plugin{multi.Enabled, plugins.Score.Enabled} {
		if i := indexOf(list, plugin.Name); i >= 0 {
			weight = cmp.Or(ptr.Deref(list[i].Weight, 0), weight)
			list[i].Weight = new(weight)
		}
	}
}

// closePodGroupPreemption turns off, in a profile that has Berth, the one path
// on which DefaultPreemption picks victims without asking who is protected.
func closePodGroupPreemption(plugins *configv1.Plugins) {
	for _, set := range Points(plugins) {
		if point := &plugins.PodGroupPostFilter; lists(set.Enabled, plugin.Name) && !disables(point, names.DefaultPreemption) {
			point.Disabled = append(point.Disabled, configv1.Plugin{Name: names.DefaultPreemption})
		}
	}
}

// chooseQueueSort lets one multiPoint entry turn Coscheduling on. It can sort
// the queue, but all profiles must share one sorter with the same args.
func chooseQueueSort(profiles []configv1.KubeSchedulerProfile) {
	some, alike := false, true
	for _, profile := range profiles {
		if !isEmpty(&profile.Plugins.QueueSort) {
			return
		}
		on := lists(profile.Plugins.MultiPoint.Enabled, coscheduling.Name)
		some = some || on
		alike = alike && on && bytes.Equal(coschedulingArgs(profile), coschedulingArgs(profiles[0]))
	}
	if !some {
		return
	}
	unused := coscheduling.Name
	if alike {
		unused = names.PrioritySort
	}
	for _, profile := range profiles {
		profile.Plugins.QueueSort.Disabled = []configv1.Plugin{{Name: unused}}
	}
}

func coschedulingArgs(profile configv1.KubeSchedulerProfile) []byte {
	for _, entry := range profile.PluginConfig {
		if entry.Name == coscheduling.Name {
			return entry.Args.Raw
		}
	}
	return nil
}
