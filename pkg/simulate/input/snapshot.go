package input

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
)

// ReadCluster adds a snapshot of a live cluster to the set. It only lists. It needs the right to list nodes and pods
// in every namespace, and notes the other kinds that it may not list.
func (s *Set) ReadCluster(ctx context.Context, client kubernetes.Interface) error {
	lists := make([][]metav1.Object, len(Kinds))
	faults := make([]error, len(Kinds))
	group, ctx := errgroup.WithContext(ctx)
	for i, kind := range Kinds {
		if kind.is(unlisted) {
			continue
		}
		group.Go(func() error {
			lists[i], faults[i] = kind.list(ctx, client.CoreV1().RESTClient())
			optional := kind.Kind != "Node" && kind.Kind != "Pod"
			if faults[i] == nil || optional && (apierrors.IsForbidden(faults[i]) || apierrors.IsNotFound(faults[i])) {
				return nil
			}
			return fmt.Errorf("listing the cluster's %s: %w", kind.Resource().Resource, faults[i])
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	var forbidden []string
	for i, kind := range Kinds {
		if apierrors.IsForbidden(faults[i]) {
			forbidden = append(forbidden, kind.Resource().Resource)
		}
		for _, value := range lists[i] {
			value.SetManagedFields(nil)
			s.Add(kind.Kind, value, "")
		}
	}
	if len(forbidden) > 0 {
		s.Note("The snapshot lacks what you may not list in all namespaces: %s.", strings.Join(forbidden, ", "))
	}
	return nil
}

// list reads all objects of the kind, a page at a time.
func (k Kind) list(ctx context.Context, client rest.Interface) ([]metav1.Object, error) {
	prefix := "/apis"
	if k.Group == "" {
		prefix = "/api"
	}
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		request := client.Get().AbsPath(prefix, k.Group, k.Version, k.Resource().Resource).VersionedParams(&options, scheme.ParameterCodec)
		if scheme.Scheme.Recognizes(k.GroupVersionKind) {
			return request.UseProtobufAsDefault().Do(ctx).Get()
		}
		data, err := request.Do(ctx).Raw()
		if err != nil {
			return nil, err
		}
		return k.decodePage(data)
	})
	var values []metav1.Object
	err := pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		if custom, ok := item.(customObject); ok {
			values = append(values, custom.value)
		} else {
			values = append(values, item.(metav1.Object))
		}
		return nil
	})
	return values, err
}

// customObject carries a custom resource through the pager, which takes only runtime objects.
type customObject struct {
	*runtime.Unknown
	value metav1.Object
}

func (k Kind) decodePage(data []byte) (*metav1.List, error) {
	page := &metav1.List{}
	if err := json.Unmarshal(data, page); err != nil {
		return nil, err
	}
	for i, item := range page.Items {
		value := k.New()
		if err := json.Unmarshal(item.Raw, value); err != nil {
			return nil, err
		}
		page.Items[i].Object = customObject{Unknown: &runtime.Unknown{}, value: value}
	}
	return page, nil
}
