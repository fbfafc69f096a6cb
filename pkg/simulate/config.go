package simulate

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	gangv1 "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/berth-scheduler/berth/pkg/coscheduling"
	"github.com/berth-scheduler/berth/pkg/plugin"
	"github.com/berth-scheduler/berth/pkg/registry"
	"github.com/berth-scheduler/berth/pkg/schedconfig"
	"github.com/berth-scheduler/berth/pkg/simulate/input"
)

const withGangs = `{"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration",
	"profiles": [{"plugins": {"multiPoint": {"enabled": [{"name": "` + coscheduling.Name + `"}]}}}]}`

// configuration is a scheduler's configuration, made fit to run on the user's machine.
type configuration struct {
	*schedconfig.Config
	source string
	// installed is set if it came from a cluster, whose administrator must get no say over the user's files.
	installed bool
	// unvouched is set if any tenant could have written it.
	unvouched bool
}

func configure(ctx context.Context, objects *input.Set, options Options) (*configuration, error) {
	c, err := findConfiguration(ctx, objects, options)
	if err != nil {
		return nil, err
	}
	for _, note := range c.Notes {
		objects.Note("%s: %s", c.source, note)
	}
	for i := range c.Scheduler.Profiles {
		if err := c.localise(&c.Scheduler.Profiles[i], objects, options.Offline); err != nil {
			return nil, fmt.Errorf("%s: %w", c.source, err)
		}
	}
	c.dropExtenders(objects)
	return c, nil
}

func findConfiguration(ctx context.Context, objects *input.Set, options Options) (*configuration, error) {
	if options.ConfigFile != "" {
		loaded, err := schedconfig.Load(options.ConfigFile)
		return &configuration{Config: loaded, source: options.ConfigFile}, err
	}
	if options.Live != nil {
		if installed, err := installedConfiguration(ctx, options.Live, objects); installed != nil || err != nil {
			return installed, err
		}
	}
	if len(input.All[*gangv1.PodGroup](objects)) > 0 {
		loaded, err := schedconfig.Parse(strings.NewReader(withGangs))
		return &configuration{Config: loaded, source: "defaults, with Coscheduling for the input's PodGroups"}, err
	}
	loaded, err := schedconfig.Load("")
	return &configuration{Config: loaded, source: "defaults"}, err
}

// localise rewrites a profile's BerthArgs for this machine.
func (c *configuration) localise(profile *config.KubeSchedulerProfile, objects *input.Set, offline bool) error {
	i := slices.IndexFunc(profile.PluginConfig, func(p config.PluginConfig) bool { return p.Name == plugin.Name })
	if i < 0 {
		i, profile.PluginConfig = len(profile.PluginConfig), append(profile.PluginConfig, config.PluginConfig{Name: plugin.Name})
	}
	args, err := plugin.DecodeArgs(profile.PluginConfig[i].Args)
	if err != nil {
		return err
	}
	args.Images.Offline = args.Images.Offline || offline
	c.dropFiles(&args.Images.Config, objects)
	if c.unvouched && len(args.Images.Registries) > 0 {
		// It could have your pull secrets sent in the clear, or your machine call any address.
		objects.Note("images.registries is not used, as no ClusterRoleBinding shows that %s is Berth's: pass it with --config if it is.", c.source)
		args.Images.Registries = nil
	}
	raw, err := json.Marshal(args)
	profile.PluginConfig[i].Args = &runtime.Unknown{Raw: raw, ContentType: runtime.ContentTypeJSON}
	return err
}

// dropFiles drops the settings that name files of the scheduler's own container.
func (c *configuration) dropFiles(images *registry.Config, objects *input.Set) {
	unusable := func(setting, path string) bool {
		if path == "" || !c.installed && exists(path) {
			return false
		}
		objects.Note("images.%s names a file of the scheduler's, and is not used here: Berth may read images that this run cannot.", setting)
		return true
	}
	if unusable("dockerConfigFile", images.DockerConfigFile) {
		images.DockerConfigFile = ""
	}
	if images.CredentialProviders != nil && unusable("credentialProviders", images.CredentialProviders.ConfigFile) {
		images.CredentialProviders = nil
	}
	for i := range images.Registries {
		if unusable("registries[].caFile", images.Registries[i].CAFile) {
			images.Registries[i].CAFile = ""
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// dropExtenders keeps a simulation from calling out, but still leaves the extenders' resources unchecked.
func (c *configuration) dropExtenders(objects *input.Set) {
	var ignored []string
	for _, extender := range c.Scheduler.Extenders {
		objects.Note("Extenders are not called, so their verdicts and scores are left out.")
		for _, resource := range extender.ManagedResources {
			if resource.IgnoredByScheduler {
				ignored = append(ignored, resource.Name)
			}
		}
	}
	c.Scheduler.Extenders = nil
	for _, profile := range c.Scheduler.Profiles {
		for _, entry := range profile.PluginConfig {
			if fit, ok := entry.Args.(*config.NodeResourcesFitArgs); ok {
				fit.IgnoredResources = append(fit.IgnoredResources, ignored...)
			}
		}
	}
}
