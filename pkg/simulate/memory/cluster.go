// Package memory is a cluster in memory for a scheduler to run against. Its informers deliver each change before the
// call that makes it returns, so a run has no races to depend on, and no watch to fall behind.
package memory

import (
	"context"
	"reflect"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"
	"k8s.io/kubernetes/pkg/scheduler"
	gangv1 "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"
	gangfake "sigs.k8s.io/scheduler-plugins/pkg/generated/clientset/versioned/fake"

	"github.com/berth-scheduler/berth/pkg/simulate/input"
)

// Cluster holds the clients and informers to build a scheduler on. One goroutine may change it.
type Cluster struct {
	Client    *fake.Clientset
	PodGroups *gangfake.Clientset
	Informers informers.SharedInformerFactory

	informers map[reflect.Type]*informer
}

// New makes an empty cluster. A pull secret that it lacks is read from live, unless that is nil.
func New(ctx context.Context, live kubernetes.Interface) *Cluster {
	c := &Cluster{Client: fake.NewSimpleClientset(), PodGroups: gangfake.NewSimpleClientset(), informers: map[reflect.Type]*informer{}}
	c.Informers = informers.NewSharedInformerFactory(c.Client, 0)
	models := scheduler.NewInformerFactory(c.Client, 0, nil)
	for _, kind := range input.Kinds {
		model, err := models.ForResource(kind.Resource())
		if err != nil {
			continue // a custom resource
		}
		example := kind.New().(runtime.Object)
		own := &informer{SharedIndexInformer: model.Informer()}
		c.informers[reflect.TypeOf(example)] = own
		c.Informers.InformerFor(example, func(kubernetes.Interface, time.Duration) cache.SharedIndexInformer { return own })
	}
	if live != nil {
		c.Client.PrependReactor("get", "secrets", func(action clienttesting.Action) (bool, runtime.Object, error) {
			name := action.(clienttesting.GetAction).GetName()
			if _, err := c.Client.Tracker().Get(action.GetResource(), action.GetNamespace(), name); err == nil {
				return false, nil, nil
			}
			secret, err := live.CoreV1().Secrets(action.GetNamespace()).Get(ctx, name, metav1.GetOptions{})
			return true, secret, err
		})
	}
	return c
}

// Put adds an object or replaces it. The object is shared, and must not change afterwards.
func (c *Cluster) Put(object metav1.Object) error {
	switch object := object.(type) {
	case *gangv1.PodGroup:
		return c.PodGroups.Tracker().Add(object)
	case *v1.Secret:
		return c.Client.Tracker().Add(object)
	}
	if informer := c.informers[reflect.TypeOf(object)]; informer != nil {
		return informer.put(object)
	}
	return nil
}

// Archive adds a finished pod, which a client can read but a scheduler's informer leaves out.
func (c *Cluster) Archive(pod *v1.Pod) error { return c.Client.Tracker().Add(pod) }

// Delete removes a pod.
func (c *Cluster) Delete(pod *v1.Pod) error { return c.informers[reflect.TypeOf(pod)].remove(pod) }

// Start runs the informers that plugins made for themselves, and waits until they have read what was put.
func (c *Cluster) Start(ctx context.Context) error {
	c.Informers.StartWithContext(ctx)
	return c.Informers.WaitForCacheSyncWithContext(ctx).AsError()
}
