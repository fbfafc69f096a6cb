package schedconfig

import (
	"iter"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
	configv1 "k8s.io/kube-scheduler/config/v1"
)

// everyPlugin in a disabled list stands for all default plugins.
const everyPlugin = "*"

// Points yields the extension points of plugins, multiPoint among them, by
// their names in a file. It yields nothing for nil.
func Points(plugins *configv1.Plugins) iter.Seq2[string, *configv1.PluginSet] {
	return func(yield func(string, *configv1.PluginSet) bool) {
		if plugins == nil {
			return
		}
		for point, value := range reflect.ValueOf(plugins).Elem().Fields() {
			name, _, _ := strings.Cut(point.Tag.Get("json"), ",")
			if set, ok := reflect.TypeAssert[*configv1.PluginSet](value.Addr()); ok && !yield(name, set) {
				return
			}
		}
	}
}

// profiles yields each profile with its place in the file.
func profiles(file *configv1.KubeSchedulerConfiguration) iter.Seq2[*field.Path, *configv1.KubeSchedulerProfile] {
	return func(yield func(*field.Path, *configv1.KubeSchedulerProfile) bool) {
		for i := range file.Profiles {
			if !yield(field.NewPath("profiles").Index(i), &file.Profiles[i]) {
				return
			}
		}
	}
}

func isEmpty(set *configv1.PluginSet) bool {
	return len(set.Enabled) == 0 && len(set.Disabled) == 0
}

func indexOf(list []configv1.Plugin, name string) int {
	return slices.IndexFunc(list, func(p configv1.Plugin) bool { return p.Name == name })
}

func lists(list []configv1.Plugin, name string) bool { return indexOf(list, name) >= 0 }

func disables(set *configv1.PluginSet, name string) bool {
	return lists(set.Disabled, name) || lists(set.Disabled, everyPlugin)
}

// runsAt reports whether a default plugin that implements point runs there.
func runsAt(plugins *configv1.Plugins, point *configv1.PluginSet, name string) bool {
	everywhere := lists(plugins.MultiPoint.Enabled, name) || !disables(&plugins.MultiPoint, name)
	return lists(point.Enabled, name) || everywhere && !disables(point, name)
}
