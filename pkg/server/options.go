package server

import (
	"context"
	"errors"
	"fmt"

	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	basecompatibility "k8s.io/component-base/compatibility"
	"k8s.io/component-base/featuregate"
	logsapi "k8s.io/component-base/logs/api/v1"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"

	"github.com/berth-scheduler/berth/pkg/schedconfig"
)

// configure applies the flags and the file to the process, as kube-scheduler's command does, and
// leaves a valid configuration in opts.
func configure(ctx context.Context, opts *options.Options) error {
	path := opts.ConfigFile
	opts.ConfigFile = "" // Upstream then takes opts.ComponentConfig, and does not read the file.
	if _, err := load(opts, path); err != nil {
		return err
	}
	if err := emulateServer(ctx, opts); err != nil {
		return err
	}
	if err := opts.ComponentGlobalsRegistry.Set(); err != nil {
		return err
	}
	gates := opts.ComponentGlobalsRegistry.FeatureGateFor(basecompatibility.DefaultKubeComponent)
	if err := logsapi.ValidateAndApply(opts.Logs, gates); err != nil {
		return err
	}
	if mutable, ok := gates.(featuregate.MutableFeatureGate); ok {
		mutable.AddMetrics()
	}
	opts.ComponentGlobalsRegistry.AddMetrics()

	// Again, because the default plugins depend on the feature gates, which only now are known.
	notes, err := load(opts, path)
	if err != nil {
		return err
	}
	logger := klog.FromContext(ctx)
	logger.Info("Starting Berth", "version", Version(),
		"emulatedVersion", opts.ComponentGlobalsRegistry.EffectiveVersionFor(basecompatibility.DefaultKubeComponent).EmulationVersion())
	for _, note := range notes {
		logger.Info(note)
	}
	return utilerrors.NewAggregate(opts.Validate())
}

func load(opts *options.Options, path string) ([]string, error) {
	loaded, err := schedconfig.Load(path)
	if err != nil {
		return nil, err
	}
	opts.ApplyLeaderElectionTo(loaded.Scheduler)
	opts.ApplyDeprecated()
	return loaded.Notes, nil
}

func emulateServer(ctx context.Context, opts *options.Options) error {
	const flag = "emulated-version"
	flags := opts.Flags.FlagSet("feature gate")
	if flags.Changed(flag) || opts.WriteConfigTo != "" {
		return nil
	}
	kubeconfig := opts.ComponentConfig.ClientConnection.Kubeconfig
	if _, err := rest.InClusterConfig(); kubeconfig == "" && opts.Master == "" && errors.Is(err, rest.ErrNotInCluster) {
		return errors.New("outside a cluster the scheduler needs --kubeconfig; see --help for the other commands")
	}
	cfg, err := clientcmd.BuildConfigFromFlags(opts.Master, kubeconfig)
	if err != nil {
		return fmt.Errorf("reading the kubeconfig: %w", err)
	}
	served, err := serverVersion(ctx, cfg)
	if err != nil {
		return err
	}
	emulation, err := emulationFor(served)
	if err != nil || emulation == "" {
		return err
	}
	return flags.Set(flag, emulation)
}
