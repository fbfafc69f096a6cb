package simulate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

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

// installedConfiguration gives nil if there is none, or if it cannot tell which is meant.
func installedConfiguration(ctx context.Context, client kubernetes.Interface, objects *input.Set) (*configuration, error) {
	found, err := installedConfigMaps(ctx, client)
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
		return &configuration{Config: loaded, source: source, installed: true, unvouched: !isBerthsNamespace(ctx, client, found[0].Namespace)}, nil
	}
	return nil, nil
}

func installedConfigMaps(ctx context.Context, client kubernetes.Interface) ([]v1.ConfigMap, error) {
	usual, err := client.CoreV1().ConfigMaps(installedNamespace).Get(ctx, installedName, metav1.GetOptions{})
	if err == nil {
		return []v1.ConfigMap{*usual}, nil
	}
	if !apierrors.IsNotFound(err) {
		return nil, err
	}
	labelled, err := client.CoreV1().ConfigMaps(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: installedSelector})
	if err != nil {
		return nil, err
	}
	return labelled.Items, nil
}

// isBerthsNamespace asks for an administrator's word, since anyone may label a ConfigMap in a namespace of their own.
func isBerthsNamespace(ctx context.Context, client kubernetes.Interface, namespace string) bool {
	if namespace == installedNamespace {
		return true
	}
	bindings, err := client.RbacV1().ClusterRoleBindings().List(ctx, metav1.ListOptions{LabelSelector: installedSelector})
	return err == nil && slices.ContainsFunc(bindings.Items, func(binding rbacv1.ClusterRoleBinding) bool {
		return slices.ContainsFunc(binding.Subjects, func(subject rbacv1.Subject) bool { return subject.Namespace == namespace })
	})
}
