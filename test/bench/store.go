package main

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"
)

const (
	eventsKey      = "/registry/events/"
	parallelWrites = 64
)

// storedKeys are the prefixes in etcd of all that a trial creates or changes.
var storedKeys = []string{
	"/registry/pods/", "/registry/minions/", eventsKey, "/registry/replicasets/", "/registry/leases/" + namespace + "/",
	"/registry/persistentvolumes/", "/registry/persistentvolumeclaims/", "/registry/scheduling.x-k8s.io/",
}

// store saves and restores the cluster behind the API server's back. That is
// many times faster than deleting and creating pods, and gives each run the
// very same objects.
type store struct{ etcd *clientv3.Client }

// checkpoint holds the stored value of each key.
type checkpoint map[string]string

func (s store) save(ctx context.Context) (checkpoint, error) {
	saved := checkpoint{}
	for _, prefix := range storedKeys {
		found, err := s.etcd.Get(ctx, prefix, clientv3.WithPrefix())
		if err != nil {
			return nil, err
		}
		for _, pair := range found.Kvs {
			saved[string(pair.Key)] = string(pair.Value)
		}
	}
	return saved, nil
}

// restore writes what differs from a checkpoint.
func (s store) restore(ctx context.Context, want checkpoint) error {
	have, err := s.save(ctx)
	if err != nil {
		return err
	}
	var changes []clientv3.Op
	for key := range have {
		if _, wanted := want[key]; !wanted {
			changes = append(changes, clientv3.OpDelete(key))
		}
	}
	for key, value := range want {
		if have[key] != value {
			changes = append(changes, clientv3.OpPut(key, value))
		}
	}
	// No transactions: the API server takes each revision for one change, so a watch that
	// starts in the middle of a shared revision misses the rest of it.
	var writes errgroup.Group
	writes.SetLimit(parallelWrites)
	for _, change := range changes {
		writes.Go(func() error {
			_, err := s.etcd.Do(ctx, change)
			return err
		})
	}
	return writes.Wait()
}

// events counts the events about the trial's pods.
func (s store) events(ctx context.Context) (int, error) {
	found, err := s.etcd.Get(ctx, eventsKey+namespace+"/"+podPrefix, clientv3.WithPrefix(), clientv3.WithCountOnly())
	if err != nil {
		return 0, err
	}
	return int(found.Count), nil
}
