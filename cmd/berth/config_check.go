package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/events"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	podgroupfake "sigs.k8s.io/scheduler-plugins/pkg/generated/clientset/versioned/fake"

	"github.com/berth-scheduler/berth/pkg/plugin"
	"github.com/berth-scheduler/berth/pkg/schedconfig"
	"github.com/berth-scheduler/berth/pkg/server"
)

// checkedConfig is the result of "config check".
type checkedConfig struct {
	Profiles []checkedProfile `json:"profiles"`
	Notes    []string         `json:"notes,omitempty"`
}

type checkedProfile struct {
	SchedulerName string `json:"schedulerName"`
	// Points are the extension points that have plugins, in the order they run.
	Points []checkedPoint `json:"points"`
}

type checkedPoint struct {
	Name    string          `json:"name"`
	Plugins []checkedPlugin `json:"plugins"`
}

type checkedPlugin struct {
	Name   string `json:"name"`
	Weight int32  `json:"weight,omitempty"`
}

func newConfigCheckCommand() *cobra.Command {
	var output outputFormat
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Validate a configuration and print each profile's plugins",
		Long: `Validate a configuration, build its profiles as the scheduler would, and print the plugins
at each extension point after multiPoint expansion, with their weights.

It needs no cluster, and opens none of the files or addresses that the configuration names.`,
		Example:           "  berth config check config/minimal-v1beta3.yaml",
		Args:              oneConfigFile,
		ValidArgsFunction: completeConfigFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			loaded, err := readConfigFile(cmd, args[0])
			if err != nil {
				return err
			}
			result := checkedConfig{Notes: loaded.Notes}
			if result.Profiles, err = expandProfiles(cmd.Context(), loaded.Scheduler); err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			return output.print(cmd.OutOrStdout(), result, result.print)
		},
	}
	output.addTo(cmd)
	return cmd
}

// expandProfiles builds the scheduler on an empty cluster, and reads its profiles.
func expandProfiles(ctx context.Context, cfg *config.KubeSchedulerConfiguration) ([]checkedProfile, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	client := fake.NewClientset()
	sched, err := server.NewScheduler(ctx, withoutFiles(cfg), server.Cluster{
		Client:    client,
		Informers: scheduler.NewInformerFactory(client, 0, nil),
		PodGroups: podgroupfake.NewSimpleClientset(),
		Recorders: func(string) events.EventRecorderLogger { return &events.FakeRecorder{} },
	}, 0)
	if err != nil {
		return nil, err
	}
	var profiles []checkedProfile
	for _, name := range slices.Sorted(maps.Keys(sched.Profiles)) {
		var plugins configv1.Plugins
		if err := scheme.Scheme.Convert(sched.Profiles[name].ListPlugins(), &plugins, nil); err != nil {
			return nil, err
		}
		profiles = append(profiles, checkedProfile{SchedulerName: name, Points: usedPoints(&plugins)})
	}
	return profiles, nil
}

// withoutFiles leaves out the settings that name files, which are on the
// scheduler's machine and not on this one. Loading has validated them, and
// they have no bearing on which plugins run.
func withoutFiles(cfg *config.KubeSchedulerConfiguration) *config.KubeSchedulerConfiguration {
	cfg = cfg.DeepCopy()
	for i := range cfg.Extenders {
		cfg.Extenders[i].TLSConfig = nil
	}
	for i, profile := range cfg.Profiles {
		cfg.Profiles[i].PluginConfig = slices.DeleteFunc(profile.PluginConfig, func(entry config.PluginConfig) bool {
			return entry.Name == plugin.Name
		})
	}
	return cfg
}

func usedPoints(plugins *configv1.Plugins) []checkedPoint {
	var points []checkedPoint
	for name, set := range schedconfig.Points(plugins) {
		point := checkedPoint{Name: name}
		for _, enabled := range set.Enabled {
			point.Plugins = append(point.Plugins, checkedPlugin{Name: enabled.Name, Weight: *enabled.Weight})
		}
		if len(point.Plugins) > 0 {
			points = append(points, point)
		}
	}
	return points
}

func (c checkedConfig) print(p *printer) {
	p.styled(green, "The configuration is valid.")
	for _, profile := range c.Profiles {
		p.section("Profile %s", profile.SchedulerName)
		var rows [][]string
		for _, point := range profile.Points {
			var names []string
			for _, enabled := range point.Plugins {
				names = append(names, enabled.String())
			}
			rows = append(rows, []string{point.Name, strings.Join(names, ", ")})
		}
		p.table("  ", rows)
	}
}

func (p checkedPlugin) String() string {
	if p.Weight == 0 {
		return p.Name
	}
	return fmt.Sprintf("%s (weight %d)", p.Name, p.Weight)
}
