package main

import (
	"context"
	"errors"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"
	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/test/harness"
)

// plane is the control plane that all runs share.
type plane struct {
	*harness.Cluster
	store store
	// empty has no nodes, and shapes are the clusters built so far.
	empty  checkpoint
	shapes map[shape]checkpoint
}

func startPlane(ctx context.Context) (*plane, error) {
	cluster, err := harness.Start(ctx, harness.Options{PodGroups: true})
	if err != nil {
		return nil, err
	}
	p := &plane{Cluster: cluster, shapes: map[shape]checkpoint{}}
	if err := p.prepare(ctx); err != nil {
		return nil, errors.Join(err, cluster.Stop())
	}
	return p, nil
}

func (p *plane) prepare(ctx context.Context) (err error) {
	err = p.Create(ctx, harness.Namespace(namespace), harness.Namespace(residentNamespace), urgent.DeepCopy(), heldLease())
	if err != nil {
		return err
	}
	if p.store.etcd, err = clientv3.NewFromURL(p.EtcdURL()); err != nil {
		return err
	}
	p.empty, err = p.store.save(ctx)
	return err
}

func (p *plane) stop() error { return errors.Join(p.store.etcd.Close(), p.Stop()) }

// heldLease keeps a scheduler waiting, with its caches full, until it is deleted.
func heldLease() *coordinationv1.Lease {
	return &coordinationv1.Lease{
		Namespace: namespace, Name: profileName,
		Spec: coordinationv1.LeaseSpec{HolderIdentity: new("benchmark"), LeaseDurationSeconds: new(int32(3600))},
	}
}

// extend gives the checkpoint of base with more objects, created through the API server.
func (p *plane) extend(ctx context.Context, base checkpoint, objects []runtime.Object) (checkpoint, error) {
	if err := p.store.restore(ctx, base); err != nil {
		return nil, err
	}
	copies := make([]client.Object, len(objects))
	for i, object := range objects {
		copies[i] = object.DeepCopyObject().(client.Object)
		copies[i].SetUID("")
	}
	if err := p.CreateMany(ctx, copies...); err != nil {
		return nil, err
	}
	return p.store.save(ctx)
}

// scene is a cluster in which pods wait for a scheduler.
type scene struct {
	trial
	saved checkpoint
}

// stage builds a trial's scene, and its cluster if this is the first of that shape.
func (b *bench) stage(ctx context.Context, t trial, forStock bool) (s scene, err error) {
	if b.plane == nil {
		if b.plane, err = startPlane(ctx); err != nil {
			return s, err
		}
	}
	p := b.plane
	if p.shapes[t.shape] == nil {
		if p.shapes[t.shape], err = p.extend(ctx, p.empty, t.shape.objects(b.seed, b.images)); err != nil {
			return s, err
		}
	}
	pods, others := t.objects(b.images, forStock)
	saved, err := p.extend(ctx, p.shapes[t.shape], slices.Concat(others, asObjects(pods)))
	return scene{trial: t, saved: saved}, err
}

func asObjects(pods []*v1.Pod) []runtime.Object {
	objects := make([]runtime.Object, len(pods))
	for i, pod := range pods {
		objects[i] = pod
	}
	return objects
}
