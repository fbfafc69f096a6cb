package schedconfig

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/validation"
	kjson "sigs.k8s.io/json"

	"github.com/berth-scheduler/berth/pkg/coscheduling"
	"github.com/berth-scheduler/berth/pkg/plugin"
)

// decodeArgs checks one pluginConfig entry, brings its raw args to v1, and for
// an upstream plugin sets their typed form.
func decodeArgs(path *field.Path, entry *configv1.PluginConfig) error {
	if err := checkName(path, entry.Name); err != nil || successors[entry.Name] != "" {
		return err
	}
	path = path.Child("args")
	if err := convertArgs(path, entry); err != nil {
		return err
	}
	switch entry.Name {
	case plugin.Name:
		return checkOwnArgs(path, entry.Args.Raw, plugin.DecodeArgs)
	case coscheduling.Name:
		return checkOwnArgs(path, entry.Args.Raw, coscheduling.DecodeArgs)
	default:
		return decodeUpstreamArgs(path, entry)
	}
}

// checkOwnArgs has a plugin of Berth's validate its args. They are decoded here
// first, so that a misspelt or mistyped field gets its whole path.
func checkOwnArgs[Args any](path *field.Path, raw []byte, decode func(runtime.Object) (*Args, error)) error {
	if err := decodeStrict(path, raw, new(Args)); err != nil {
		return err
	}
	if _, err := decode(&runtime.Unknown{Raw: raw, ContentType: runtime.ContentTypeJSON}); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// convertArgs checks the kind and version that args may state for themselves.
func convertArgs(path *field.Path, entry *configv1.PluginConfig) (err error) {
	if len(entry.Args.Raw) == 0 {
		entry.Args.Raw = []byte("{}")
	}
	var meta metav1.TypeMeta
	if kjson.UnmarshalCaseSensitivePreserveInts(entry.Args.Raw, &meta) != nil {
		return fmt.Errorf("%s: must be a mapping, in which any apiVersion and kind are strings", path)
	}
	if want := entry.Name + "Args"; meta.Kind != "" && meta.Kind != want {
		return fmt.Errorf("%s: is %q, and must be %s", path.Child("kind"), meta.Kind, want)
	}
	if meta.APIVersion == "" {
		return nil
	}
	if err := checkVersion(path.Child("apiVersion"), meta.APIVersion); err != nil {
		return err
	}
	entry.Args.Raw, err = withFields(entry.Args.Raw, map[string]any{"apiVersion": versionV1})
	return err
}

func decodeUpstreamArgs(path *field.Path, entry *configv1.PluginConfig) error {
	args, err := scheme.Scheme.New(configv1.SchemeGroupVersion.WithKind(entry.Name + "Args"))
	if err == nil {
		entry.Args.Object = args
		return decodeStrict(path, entry.Args.Raw, args)
	}
	if unknown, _ := kjson.UnmarshalStrict(entry.Args.Raw, &metav1.TypeMeta{}); len(unknown) > 0 {
		return fmt.Errorf("%s: %s takes no args: remove them", path, entry.Name)
	}
	return nil
}

// validateFitArgs checks the one kind of args that upstream leaves until the
// plugin is built, where the fault would not name the profile.
func validateFitArgs(cfg *config.KubeSchedulerConfiguration) (faults []error) {
	for i, profile := range cfg.Profiles {
		for j, entry := range profile.PluginConfig {
			if args, ok := entry.Args.(*config.NodeResourcesFitArgs); ok {
				path := field.NewPath("profiles").Index(i).Child("pluginConfig").Index(j).Child("args")
				faults = append(faults, validation.ValidateNodeResourcesFitArgs(path, args))
			}
		}
	}
	return faults
}
