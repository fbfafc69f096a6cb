package simulate

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	gangv1 "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/berth-scheduler/berth/pkg/coscheduling"
	"github.com/berth-scheduler/berth/pkg/plugin"
	"github.com/berth-scheduler/berth/pkg/schedconfig"
	"github.com/berth-scheduler/berth/pkg/simulate/input"
)

// Where the chart puts the configuration.
const (
	installedSelector  = "app.kubernetes.io/name=berth"
	installedNamespace = "berth-system"
	installedName      = "berth"
	installedKey       = "config.yaml"
)

const withGangs = `{"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration",
	"profiles": [{"plugins": {"multiPoint": {"enabled": [{"name": "` + coscheduling.Name + `"}]}}}]}`

// configuration is a scheduler's configuration, made fit to run on the user's machine.
type configuration struct {
	*schedconfig.Config
	source string
	// installed is set if it came from a cluster, whose administrator must get no say over the user's files.
	installed bool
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

// installedConfiguration gives nil if there is none that it can tell to be Berth's. The usual place comes first, since
// anyone may label a ConfigMap in a namespace of their own.
func installedConfiguration(ctx context.Context, client kubernetes.Interface, objects *input.Set) (*configuration, error) {
	usual, err := client.CoreV1().ConfigMaps(installedNamespace).Get(ctx, installedName, metav1.GetOptions{})
	found := []v1.ConfigMap{*usual}
	if apierrors.IsNotFound(err) {
		var list *v1.ConfigMapList
		if list, err = client.CoreV1().ConfigMaps("").List(ctx, metav1.ListOptions{LabelSelector: installedSelector}); err == nil {
			found = list.Items
		}
	}
	found = slices.DeleteFunc(found, func(c v1.ConfigMap) bool { return c.Data[installedKey] == "" })
	switch {
	case apierrors.IsForbidden(err):
		objects.Note("You may not read Berth's ConfigMap, so the defaults are used: pass its configuration with --config.")
	case err != nil:
		return nil, fmt.Errorf("looking for Berth's configuration: %w", err)
	case len(found) > 1:
		objects.Note("%d ConfigMaps are labelled %s, so the defaults are used: pass the right one's configuration with --config.", len(found), installedSelector)
	case len(found) == 1:
		source := input.Ref{Kind: "ConfigMap", Namespace: found[0].Namespace, Name: found[0].Name}.String()
		loaded, err := schedconfig.Parse(strings.NewReader(found[0].Data[installedKey]))
		if err != nil {
			return nil, fmt.Errorf("%s: %w; pass --config, or use the installed version of berth", source, err)
		}
		return &configuration{Config: loaded, source: source, installed: true}, nil
	}
	return nil, nil
}

// localise drops the settings that name files of the scheduler's own container.
func (c *configuration) localise(profile *config.KubeSchedulerProfile, objects *input.Set, offline bool) error {
	i := slices.IndexFunc(profile.PluginConfig, func(p config.PluginConfig) bool { return p.Name == plugin.Name })
	if i < 0 {
		i, profile.PluginConfig = len(profile.PluginConfig), append(profile.PluginConfig, config.PluginConfig{Name: plugin.Name})
	}
	args, err := plugin.DecodeArgs(profile.PluginConfig[i].Args)
	if err != nil {
		return err
	}
	unusable := func(setting, path string) bool {
		if path == "" || !c.installed && exists(path) {
			return false
		}
		objects.Note("images.%s names a file of the scheduler's, and is not used here: Berth may read images that this run cannot.", setting)
		return true
	}
	images := &args.Images
	images.Offline = images.Offline || offline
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
	raw, err := json.Marshal(args)
	profile.PluginConfig[i].Args = &runtime.Unknown{Raw: raw, ContentType: runtime.ContentTypeJSON}
	return err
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
