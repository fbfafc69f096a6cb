package schedconfig

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	configv1 "k8s.io/kube-scheduler/config/v1"
	kjson "sigs.k8s.io/json"

	"github.com/berth-scheduler/berth/pkg/document"
)

const (
	kind           = "KubeSchedulerConfiguration"
	versionV1      = configv1.GroupName + "/v1"
	versionV1beta3 = configv1.GroupName + "/v1beta3"
	versionV1beta2 = configv1.GroupName + "/v1beta2"

	// maxSize is four times what a ConfigMap can hold.
	maxSize = 4 << 20
)

func onlyDocument(r io.Reader) ([]byte, error) {
	var data []byte
	for doc, err := range document.Read(r, maxSize) {
		if err != nil {
			return nil, err
		}
		if doc.Number > 1 {
			return nil, fmt.Errorf("holds several documents: keep only the %s, and list every profile in it", kind)
		}
		data = doc.JSON
	}
	if data == nil {
		return nil, fmt.Errorf("is empty: start with \"apiVersion: %s\" and \"kind: %s\"", versionV1, kind)
	}
	return data, nil
}

// decode reads either version into v1's types, of which v1beta3's fields are a
// subset. Plugins' args stay raw.
func decode(data []byte) (*configv1.KubeSchedulerConfiguration, error) {
	var meta metav1.TypeMeta
	if kjson.UnmarshalCaseSensitivePreserveInts(data, &meta) != nil {
		return nil, fmt.Errorf("is not a %s: expected a mapping with an apiVersion and a kind", kind)
	}
	if err := checkKind(meta.Kind); err != nil {
		return nil, err
	}
	if err := checkVersion(field.NewPath("apiVersion"), meta.APIVersion); err != nil {
		return nil, err
	}
	file := &configv1.KubeSchedulerConfiguration{}
	if err := decodeStrict(nil, data, file); err != nil {
		return nil, err
	}
	if meta.APIVersion == versionV1beta3 {
		return file, refuseV1Fields(file)
	}
	return file, nil
}

func checkKind(got string) error {
	switch got {
	case kind:
		return nil
	case "ConfigMap", "List":
		return fmt.Errorf("kind: this is a %s: pass the %s that it holds, as a file of its own", got, kind)
	default:
		return fmt.Errorf("kind: is %q, and must be %s", got, kind)
	}
}

func checkVersion(path *field.Path, got string) error {
	switch got {
	case versionV1, versionV1beta3:
		return nil
	case versionV1beta2:
		return fmt.Errorf("%s: v1beta2 is not served: change each apiVersion in the file to %s or %s, and remove any healthzBindAddress and metricsBindAddress",
			path, versionV1beta3, versionV1)
	default:
		return fmt.Errorf("%s: is %q, and must be %s or %s", path, got, versionV1, versionV1beta3)
	}
}

func refuseV1Fields(file *configv1.KubeSchedulerConfiguration) error {
	var faults []error
	refuse := func(path *field.Path, used bool) {
		if used {
			faults = append(faults, fmt.Errorf("%s: is not a v1beta3 field: change apiVersion to %s", path, versionV1))
		}
	}
	refuse(field.NewPath("delayCacheUntilActive"), file.DelayCacheUntilActive)
	for path, profile := range profiles(file) {
		refuse(path.Child("percentageOfNodesToScore"), profile.PercentageOfNodesToScore != nil)
		for point, set := range Points(profile.Plugins) {
			switch point {
			case "placementGenerate", "placementScore", "podGroupPostFilter":
				refuse(path.Child("plugins", point), !isEmpty(set))
			}
		}
	}
	return errors.Join(faults...)
}

// rewrite gives the original file as v1, with the plugins and args of file.
// Marshalling file itself would spell out every field that was left unset.
func rewrite(original []byte, file *configv1.KubeSchedulerConfiguration) ([]byte, error) {
	type sparseProfile struct {
		*configv1.KubeSchedulerProfile
		Plugins map[string]*configv1.PluginSet `json:"plugins,omitempty"`
	}
	var sparse []sparseProfile
	for _, profile := range profiles(file) {
		sets := map[string]*configv1.PluginSet{}
		for point, set := range Points(profile.Plugins) {
			if !isEmpty(set) {
				sets[point] = set
			}
		}
		sparse = append(sparse, sparseProfile{profile, sets})
	}
	changes := map[string]any{"apiVersion": versionV1}
	if len(sparse) > 0 {
		changes["profiles"] = sparse
	}
	return withFields(original, changes)
}

// withFields gives a JSON object with some top-level fields replaced.
func withFields(object []byte, changes map[string]any) ([]byte, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(object, &fields); err != nil {
		return nil, err
	}
	for name, value := range fields {
		if _, changed := changes[name]; !changed {
			changes[name] = value
		}
	}
	return json.Marshal(changes)
}
