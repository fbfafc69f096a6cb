package workload

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/admission"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/kubernetes/pkg/apis/core"
	coreconvert "k8s.io/kubernetes/pkg/apis/core/v1"
	schedulinghelpers "k8s.io/kubernetes/pkg/apis/scheduling/v1"
	podregistry "k8s.io/kubernetes/pkg/registry/core/pod"
	"k8s.io/kubernetes/plugin/pkg/admission/defaulttolerationseconds"
	"k8s.io/kubernetes/plugin/pkg/admission/limitranger"
	"k8s.io/kubernetes/plugin/pkg/admission/priority"
	"k8s.io/kubernetes/plugin/pkg/admission/runtimeclass"

	"github.com/berth-scheduler/berth/pkg/simulate/input"
)

// admitter holds those of the API server's default admission plugins that change where a pod may go.
type admitter struct {
	tolerations  *defaulttolerationseconds.Plugin
	priority     *priority.Plugin
	runtimeClass *runtimeclass.RuntimeClass
	limits       map[string][]*v1.LimitRange
}

func newAdmitter(set *input.Set) (*admitter, error) {
	a := &admitter{
		tolerations: defaulttolerationseconds.NewDefaultTolerationSeconds(), priority: priority.NewPlugin(),
		runtimeClass: runtimeclass.NewRuntimeClass(), limits: map[string][]*v1.LimitRange{},
	}
	// The informers are never started: the plugins read only their stores.
	factory := informers.NewSharedInformerFactory(fake.NewSimpleClientset(), 0)
	a.tolerations.InspectFeatureGates(utilfeature.DefaultFeatureGate)
	a.priority.SetExternalKubeInformerFactory(factory)
	a.runtimeClass.SetExternalKubeInformerFactory(factory)
	for _, class := range schedulinghelpers.SystemPriorityClasses() {
		if set.Get(input.Ref{Kind: "PriorityClass", Name: class.Name}) == nil {
			input.Default(class)
			set.Add("PriorityClass", class, "")
		}
	}
	for _, object := range set.Objects {
		var err error
		switch value := object.Value.(type) {
		case *schedulingv1.PriorityClass:
			err = factory.Scheduling().V1().PriorityClasses().Informer().GetStore().Add(value)
		case *nodev1.RuntimeClass:
			err = factory.Node().V1().RuntimeClasses().Informer().GetStore().Add(value)
		case *v1.LimitRange:
			a.limits[value.Namespace] = append(a.limits[value.Namespace], value)
		}
		if err != nil {
			return nil, object.Fault(err)
		}
	}
	return a, nil
}

// admit gives a pod as the API server would store it. A pod that one has stored is returned as it is.
func (b *builder) admit(ctx context.Context, object *input.Object, pod *v1.Pod) (*v1.Pod, error) {
	if object.Source == "" || !pod.CreationTimestamp.IsZero() && pod.Spec.Priority != nil {
		return pod, nil
	}
	input.Default(pod)
	internal := &core.Pod{}
	if err := coreconvert.Convert_v1_Pod_To_core_Pod(pod, internal, nil); err != nil {
		return nil, object.Fault(err)
	}
	if err := b.mutate(ctx, object.Ref, internal); err != nil {
		return nil, object.Fault(err)
	}
	podregistry.Strategy.PrepareForCreate(ctx, internal)
	for _, fault := range podregistry.Strategy.Validate(ctx, internal) {
		if misplaces(fault) {
			return nil, object.Fault(fmt.Errorf("invalid pod: %w", fault))
		}
	}
	admitted := &v1.Pod{}
	if err := coreconvert.Convert_core_Pod_To_v1_Pod(internal, admitted, nil); err != nil {
		return nil, object.Fault(err)
	}
	// A file describes a cluster's state, so a status that it gives holds.
	admitted.Status = pod.Status
	return admitted, nil
}

func (b *builder) mutate(ctx context.Context, owner input.Ref, pod *core.Pod) error {
	for _, limits := range b.admission.limits[pod.Namespace] {
		if err := limitranger.PodMutateLimitFunc(limits, pod); err != nil {
			return err
		}
	}
	b.addPullSecrets(pod)
	plugins := []admission.MutationInterface{b.admission.tolerations}
	if class := pod.Spec.PriorityClassName; pod.Spec.Priority == nil &&
		(class == "" || b.require(input.Ref{Kind: "PriorityClass", Name: class}, owner, "priority 0 is assumed")) {
		// The plugin refuses a policy other than the class's, but with no class there is none to contradict.
		if class != "" || pod.Spec.PreemptionPolicy == nil {
			plugins = append(plugins, b.admission.priority)
		}
	}
	if class := pod.Spec.RuntimeClassName; class != nil &&
		b.require(input.Ref{Kind: "RuntimeClass", Name: *class}, owner, "its overhead and node selector are not applied") {
		plugins = append(plugins, b.admission.runtimeClass)
	}
	request := admission.NewAttributesRecord(pod, nil, v1.SchemeGroupVersion.WithKind("Pod"), pod.Namespace, pod.Name,
		v1.SchemeGroupVersion.WithResource("pods"), "", admission.Create, &metav1.CreateOptions{}, false, nil)
	for _, plugin := range plugins {
		if err := plugin.Admit(ctx, request, nil); err != nil {
			return err
		}
	}
	return nil
}

// addPullSecrets gives a pod that names none those of its service account.
func (b *builder) addPullSecrets(pod *core.Pod) {
	account, found := input.Find[*v1.ServiceAccount](b.Objects, "ServiceAccount", pod.Namespace, cmp.Or(pod.Spec.ServiceAccountName, "default"))
	if !found || len(pod.Spec.ImagePullSecrets) > 0 {
		return
	}
	for _, secret := range account.ImagePullSecrets {
		pod.Spec.ImagePullSecrets = append(pod.Spec.ImagePullSecrets, core.LocalObjectReference{Name: secret.Name})
	}
}

// schedulingField matches the paths of the fields that decide where a pod goes.
var schedulingField = regexp.MustCompile(`^(metadata\.(name|namespace|labels)|spec\.containers$|` +
	`spec\.(affinity|nodeSelector|tolerations|topologySpreadConstraints|overhead|resources|resourceClaims)|` +
	`spec\.(initC|c)ontainers\[\d+\]\.(image$|resources\.(requests|limits)))`)

// misplaces reports whether a fault would make the result wrong. The rest are for kubectl apply --dry-run to find, as
// some depend on the API server's flags. An extended resource with no limit is clear enough.
func misplaces(fault *field.Error) bool {
	if fault.Type == field.ErrorTypeRequired && strings.HasSuffix(fault.Field, "resources.limits") {
		return false
	}
	return schedulingField.MatchString(fault.Field)
}
