// Package schedconfig loads a KubeSchedulerConfiguration, v1 or v1beta3, into
// the form that kube-scheduler runs on, with Berth's defaults.
//
// Upstream's default plugins depend on feature gates, so load a configuration
// after the gates and the emulated version are set.
package schedconfig

import (
	"errors"
	"fmt"
	"io"
	"os"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/validation"
)

// Config is a loaded configuration.
type Config struct {
	// Scheduler is defaulted and valid. The args of Berth and Coscheduling are
	// checked, but left as runtime.Unknown for their factories to decode.
	Scheduler *config.KubeSchedulerConfiguration
	// Notes say what was changed or may surprise, one sentence each.
	Notes []string
	// V1 is the file as v1 JSON, with no defaults added.
	V1 []byte
}

// Load reads the file at path. An empty path gives Berth's defaults.
func Load(path string) (*Config, error) {
	if path == "" {
		return fromJSON(fmt.Appendf(nil, `{"apiVersion":%q,"kind":%q}`, versionV1, kind))
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	loaded, err := Parse(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return loaded, nil
}

// Parse reads a configuration from r.
func Parse(r io.Reader) (*Config, error) {
	data, err := onlyDocument(r)
	if err != nil {
		return nil, err
	}
	return fromJSON(data)
}

func fromJSON(data []byte) (*Config, error) {
	file, err := decode(data)
	if err != nil {
		return nil, err
	}
	if err := checkProfiles(file); err != nil {
		return nil, err
	}
	loaded := &Config{Notes: replaceRemovedPlugins(file)}
	if loaded.V1, err = rewrite(data, file); err != nil {
		return nil, err
	}
	setDefaults(file)
	if loaded.Scheduler, err = toInternal(file); err != nil {
		return nil, err
	}
	loaded.Notes = append(loaded.Notes, notes(file)...)
	return loaded, nil
}

func toInternal(file *configv1.KubeSchedulerConfiguration) (*config.KubeSchedulerConfiguration, error) {
	internal := &config.KubeSchedulerConfiguration{}
	if err := scheme.Scheme.Convert(file, internal, nil); err != nil {
		return nil, err
	}
	internal.APIVersion = versionV1
	faults := append(validateFitArgs(internal), validateLease(internal)...)
	if upstream := validation.ValidateKubeSchedulerConfiguration(internal); upstream != nil {
		faults = append(faults, upstream.Errors()...)
	}
	return internal, errors.Join(faults...)
}

// validateLease refuses names that upstream would try to create for ever.
func validateLease(cfg *config.KubeSchedulerConfiguration) (faults []error) {
	path, lease := field.NewPath("leaderElection"), cfg.LeaderElection
	for _, problem := range apivalidation.NameIsDNSSubdomain(lease.ResourceName, false) {
		faults = append(faults, field.Invalid(path.Child("resourceName"), lease.ResourceName, problem))
	}
	for _, problem := range apivalidation.ValidateNamespaceName(lease.ResourceNamespace, false) {
		faults = append(faults, field.Invalid(path.Child("resourceNamespace"), lease.ResourceNamespace, problem))
	}
	return faults
}
