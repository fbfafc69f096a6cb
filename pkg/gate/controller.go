package gate

import (
	"context"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/resolve"
)

const (
	firstRetry   = 20 * time.Millisecond
	longestRetry = 5 * time.Second
)

// Controller lifts the gate from every pod that has it, whichever scheduler the pod names.
type Controller struct {
	client      kubernetes.Interface
	informer    cache.SharedIndexInformer
	pods        corelisters.PodLister
	resolverFor func(*v1.Pod) *resolve.Resolver
	queue       workqueue.TypedRateLimitingInterface[types.NamespacedName]
}

// New makes a controller; call it before the informers start. Where resolverFor gives nil, the
// gate is lifted and nothing else is written.
func New(client kubernetes.Interface, informers informers.SharedInformerFactory, resolverFor func(*v1.Pod) *resolve.Resolver) (*Controller, error) {
	registerMetrics()
	pods := informers.Core().V1().Pods()
	return &Controller{client: client, informer: pods.Informer(), pods: pods.Lister(), resolverFor: resolverFor}, nil
}

// Run lifts gates until the context ends. Only the leader calls it, once.
func (c *Controller) Run(ctx context.Context) {
	c.queue = workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[types.NamespacedName](firstRetry, longestRetry))
	context.AfterFunc(ctx, c.queue.ShutDown)

	// Watching only from here keeps a standby from queueing pods that it never works on.
	if _, err := c.informer.AddEventHandler(c.handler()); err != nil {
		utilruntime.HandleErrorWithContext(ctx, err, "Cannot watch gated pods")
		return
	}
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for c.processNext(ctx) {
			}
		})
	}
	running.Wait()
}

func (c *Controller) handler() cache.ResourceEventHandler {
	enqueue := func(obj any) {
		if pod, ok := obj.(*v1.Pod); ok {
			c.queue.Add(nameOf(pod))
		}
	}
	return cache.FilteringResourceEventHandler{
		FilterFunc: func(obj any) bool {
			if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
				obj = tombstone.Obj
			}
			pod, ok := obj.(*v1.Pod)
			return ok && Holds(pod)
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(obj any) { gatedPods.Inc(); enqueue(obj) },
			UpdateFunc: func(_, obj any) { enqueue(obj) },
			DeleteFunc: func(any) { gatedPods.Dec() },
		},
	}
}

func (c *Controller) processNext(ctx context.Context) bool {
	name, shutDown := c.queue.Get()
	if shutDown {
		return false
	}
	defer c.queue.Done(name)
	err := c.sync(ctx, name)
	// After a conflict, the informer brings the newer pod.
	if err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err) || ctx.Err() != nil {
		c.queue.Forget(name)
		return true
	}
	patchErrors.Inc()
	utilruntime.HandleErrorWithContext(ctx, err, "Cannot lift the gate; retrying", "pod", name)
	c.queue.AddRateLimited(name)
	return true
}

func (c *Controller) sync(ctx context.Context, name types.NamespacedName) error {
	pod, err := c.pods.Pods(name.Namespace).Get(name.Name)
	if err != nil || !Holds(pod) {
		return err
	}
	resolver := c.resolverFor(pod)
	if resolver == nil {
		return c.release(ctx, pod, nil)
	}
	result := resolver.Resolve(pod)
	if result.State != resolve.LookingUp {
		return c.release(ctx, pod, narrowed(pod, result.Stated))
	}
	// Not on a worker: one slow registry must not hold up the pods of all others.
	go func() {
		resolver.Await(ctx, pod)
		c.queue.Add(name)
	}()
	return nil
}

// release lifts the gate, without the affinity if the cluster's admission rules refuse that.
func (c *Controller) release(ctx context.Context, pod *v1.Pod, required *v1.NodeSelector) error {
	err := lift(ctx, c.client, nameOf(pod), pod.ResourceVersion, required)
	if required != nil && (apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err)) {
		patchErrors.Inc()
		utilruntime.HandleErrorWithContext(ctx, err, "The node affinity was refused; lifting the gate without it", "pod", klog.KObj(pod))
		return c.release(ctx, pod, nil)
	}
	if err == nil {
		observeLift(pod, required != nil)
		klog.FromContext(ctx).V(4).Info("Lifted the gate", "pod", klog.KObj(pod), "required", required)
	}
	return err
}

func nameOf(pod *v1.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
}
