package coscheduling

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

// Name is the plugin's name in a scheduler configuration.
const Name = "Coscheduling"

const (
	defaultPermitWaitingTimeSeconds = 60
	defaultBackoffSeconds           = 1
)

// Args are the plugin's arguments, named as in scheduler-plugins' CoschedulingArgs.
type Args struct {
	metav1.TypeMeta `json:",inline"`

	// PermitWaitingTimeSeconds is how long a gang may hold nodes while it assembles,
	// unless its PodGroup sets scheduleTimeoutSeconds.
	PermitWaitingTimeSeconds int32 `json:"permitWaitingTimeSeconds,omitempty"`
	// PodGroupBackoffSeconds is the pause after a gang's first failed attempt.
	PodGroupBackoffSeconds int32 `json:"podGroupBackoffSeconds,omitempty"`
	// DeniedPGExpirationTimeSeconds is the former name of PodGroupBackoffSeconds.
	DeniedPGExpirationTimeSeconds int32 `json:"deniedPGExpirationTimeSeconds,omitempty"`
	// PodGroupRejectPercentage is accepted and has no effect: an attempt ends exactly
	// when too few untried members are left to reach minMember.
	PodGroupRejectPercentage int32 `json:"podGroupRejectPercentage,omitempty"`
}

// DecodeArgs strictly decodes, validates and defaults arguments, given as nil or *runtime.Unknown.
func DecodeArgs(obj runtime.Object) (*Args, error) {
	args := &Args{}
	if err := args.decode(obj); err != nil {
		return nil, fmt.Errorf("%sArgs: %w", Name, err)
	}
	if err := args.validate().ToAggregate(); err != nil {
		return nil, fmt.Errorf("%sArgs: %w", Name, err)
	}
	args.PermitWaitingTimeSeconds = cmp.Or(args.PermitWaitingTimeSeconds, defaultPermitWaitingTimeSeconds)
	args.PodGroupBackoffSeconds = cmp.Or(args.PodGroupBackoffSeconds, args.DeniedPGExpirationTimeSeconds, defaultBackoffSeconds)
	return args, nil
}

func (a *Args) decode(obj runtime.Object) error {
	if obj == nil {
		return nil
	}
	unknown, ok := obj.(*runtime.Unknown)
	if !ok {
		return fmt.Errorf("got %T, want undecoded arguments", obj)
	}
	data, err := yaml.YAMLToJSONStrict(unknown.Raw)
	if err != nil {
		return err
	}
	strict, err := json.UnmarshalStrict(data, a)
	return errors.Join(append(strict, err)...)
}

func (a *Args) validate() field.ErrorList {
	var errs field.ErrorList
	if a.Kind != "" && a.Kind != Name+"Args" {
		errs = append(errs, field.NotSupported(field.NewPath("kind"), a.Kind, []string{Name + "Args"}))
	}
	notNegative := func(name string, value int32) {
		if value < 0 {
			errs = append(errs, field.Invalid(field.NewPath(name), value, "must not be negative"))
		}
	}
	notNegative("permitWaitingTimeSeconds", a.PermitWaitingTimeSeconds)
	notNegative("podGroupBackoffSeconds", a.PodGroupBackoffSeconds)
	notNegative("deniedPGExpirationTimeSeconds", a.DeniedPGExpirationTimeSeconds)
	if p := a.PodGroupRejectPercentage; p < 0 || p > 100 {
		errs = append(errs, field.Invalid(field.NewPath("podGroupRejectPercentage"), p, "must be between 0 and 100"))
	}
	return errs
}

func seconds(n int32) time.Duration {
	return time.Duration(n) * time.Second
}
