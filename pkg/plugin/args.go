package plugin

import (
	"errors"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kubernetes/pkg/apis/scheduling"
	"sigs.k8s.io/json"

	"github.com/berth-scheduler/berth/pkg/placement"
	"github.com/berth-scheduler/berth/pkg/platform"
	"github.com/berth-scheduler/berth/pkg/resolve"
)

// ArgsKind is the kind of Args in a configuration file.
const ArgsKind = Name + "Args"

// Args configures the plugin. Every field is optional.
type Args struct {
	metav1.TypeMeta `json:",inline"`

	// Images says how a pod's platforms are found.
	Images resolve.Config `json:"images,omitzero"`
	// Taints says what a tolerated taint means for job pods.
	Taints Taints `json:"taints,omitzero"`
	// Protection says whom preemption spares.
	Protection Protection `json:"protection,omitzero"`
	// PreferredArchitectures breaks ties for pods that can run on several; best first.
	PreferredArchitectures []string `json:"preferredArchitectures,omitempty"`
}

// TaintPolicy says whether job pods may overflow onto reserved nodes.
type TaintPolicy string

// The taint policies.
const (
	TaintsPrefer  TaintPolicy = "Prefer"
	TaintsRequire TaintPolicy = "Require"
)

// Taints configures reserved nodes.
type Taints struct {
	// Policy defaults to Prefer.
	Policy TaintPolicy `json:"policy,omitempty"`
	// Ignore lists keys of taints that reserve nothing. It defaults to kubernetes.io/arch.
	Ignore []string `json:"ignore,omitzero"`
}

// Protection configures which pods preemption spares.
type Protection struct {
	// PodSelectors protect further pods, such as Spark drivers.
	PodSelectors []metav1.LabelSelector `json:"podSelectors,omitempty"`
	// NamespaceSelector limits protection to matching namespaces. Unset, it is open to all.
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
	// OverridePriority is the priority from which a pod preempts protected pods too. It defaults to
	// that of system-cluster-critical.
	OverridePriority *int32 `json:"overridePriority,omitempty"`
}

// DecodeArgs reads a profile's arguments strictly, fills in defaults and validates them.
func DecodeArgs(obj runtime.Object) (*Args, error) {
	args := &Args{}
	if obj != nil {
		raw, ok := obj.(*runtime.Unknown)
		if !ok {
			return nil, fmt.Errorf("want %s, got %T", ArgsKind, obj)
		}
		if len(raw.Raw) > 0 {
			strictErrs, err := json.UnmarshalStrict(raw.Raw, args)
			if err := errors.Join(append(strictErrs, err)...); err != nil {
				return nil, err
			}
		}
	}
	args.setDefaults()
	if err := args.validate().ToAggregate(); err != nil {
		return nil, err
	}
	return args, nil
}

func (a *Args) setDefaults() {
	a.Images.Default()
	if a.Taints.Policy == "" {
		a.Taints.Policy = TaintsPrefer
	}
	if a.Taints.Ignore == nil {
		a.Taints.Ignore = []string{v1.LabelArchStable}
	}
	if a.Protection.OverridePriority == nil {
		a.Protection.OverridePriority = new(int32(scheduling.SystemCriticalPriority))
	}
}

func (a *Args) validate() field.ErrorList {
	errs := a.Images.Validate(field.NewPath("images"))
	if a.Kind != "" && a.Kind != ArgsKind {
		errs = append(errs, field.NotSupported(field.NewPath("kind"), a.Kind, []string{ArgsKind}))
	}
	if policies := []TaintPolicy{TaintsPrefer, TaintsRequire}; !slices.Contains(policies, a.Taints.Policy) {
		errs = append(errs, field.NotSupported(field.NewPath("taints", "policy"), a.Taints.Policy, policies))
	}
	for i, key := range a.Taints.Ignore {
		errs = append(errs, metav1validation.ValidateLabelName(key, field.NewPath("taints", "ignore").Index(i))...)
	}
	for i, arch := range a.PreferredArchitectures {
		path := field.NewPath("preferredArchitectures").Index(i)
		if known := platform.ArchitectureNames(); !slices.Contains(known, arch) {
			errs = append(errs, field.NotSupported(path, arch, known))
		} else if slices.Index(a.PreferredArchitectures, arch) < i {
			errs = append(errs, field.Duplicate(path, arch))
		}
	}
	return append(errs, a.Protection.validate(field.NewPath("protection"))...)
}

func (p *Protection) validate(path *field.Path) field.ErrorList {
	var options metav1validation.LabelSelectorValidationOptions
	errs := metav1validation.ValidateLabelSelector(p.NamespaceSelector, options, path.Child("namespaceSelector"))
	for i, selector := range p.PodSelectors {
		path := path.Child("podSelectors").Index(i)
		errs = append(errs, metav1validation.ValidateLabelSelector(&selector, options, path)...)
		if len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
			errs = append(errs, field.Required(path, "an empty selector would protect every pod"))
		}
	}
	if *p.OverridePriority > scheduling.SystemCriticalPriority+1000 {
		errs = append(errs, field.Invalid(path.Child("overridePriority"), *p.OverridePriority, "must be at most 2000001000, so that system-node-critical pods can always preempt"))
	}
	return errs
}

func (a *Args) rules() (*placement.Rules, error) {
	rules := &placement.Rules{
		RequireUnreserved:      a.Taints.Policy == TaintsRequire,
		IgnoredTaints:          a.Taints.Ignore,
		PreferredArchitectures: a.PreferredArchitectures,
		ProtectedPods:          make([]labels.Selector, len(a.Protection.PodSelectors)),
	}
	for i := range a.Protection.PodSelectors {
		var err error
		if rules.ProtectedPods[i], err = metav1.LabelSelectorAsSelector(&a.Protection.PodSelectors[i]); err != nil {
			return nil, err
		}
	}
	return rules, nil
}
