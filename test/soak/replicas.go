package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"regexp"
	"sync"

	"github.com/berth-scheduler/berth/test/fakeregistry"
	"github.com/berth-scheduler/berth/test/harness"
)

// replicas keeps two Berths running, as a Deployment would.
type replicas struct {
	cluster *harness.Cluster
	options harness.SchedulerOptions

	mu      sync.Mutex
	running [2]*harness.Scheduler
	started []*harness.Scheduler
}

// crash matches what no fault excuses. Ending on a lost lease is in order.
var crash = regexp.MustCompile(`(?m)^(panic: |fatal error: |WARNING: DATA RACE|.*Observed a panic).*(\n.*){0,40}`)

func newReplicas(cluster *harness.Cluster, registry *fakeregistry.Registry, binary string) *replicas {
	config := harness.BerthConfig(fmt.Sprintf("images: {registries: [{host: %q, plainHTTP: true}]}", registry.Host())) + `
  plugins: {multiPoint: {enabled: [{name: Coscheduling}]}}
leaderElection: {leaseDuration: 8s, renewDeadline: 6s, retryPeriod: 1s}`
	return &replicas{cluster: cluster, options: harness.SchedulerOptions{Config: config, LeaderElect: true, Binary: binary}}
}

// mend replaces the replicas that have ended, and fails if one crashed.
func (r *replicas) mend() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, replica := range r.running {
		if replica != nil && !replica.Exited() {
			continue
		}
		if replica != nil {
			if err := crashOf(replica); err != nil {
				return err
			}
		}
		fresh, err := r.cluster.LaunchBerth(r.options)
		if err != nil {
			return err
		}
		r.running[i], r.started = fresh, append(r.started, fresh)
	}
	return nil
}

func crashOf(replica *harness.Scheduler) error {
	if report := crash.FindString(replica.Log()); report != "" {
		return fmt.Errorf("a replica crashed:\n%s", report)
	}
	return nil
}

func (r *replicas) current() [2]*harness.Scheduler {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.running
}

func (r *replicas) waitLeader(ctx context.Context) (leader *harness.Scheduler, err error) {
	err = harness.Poll(ctx, "a leader", func() error {
		if err := r.mend(); err != nil {
			return harness.GiveUp(err)
		}
		for _, replica := range r.current() {
			if metrics, err := replica.Metrics(ctx); err == nil && metrics.Sum("leader_election_master_status") > 0 {
				leader = replica
				return nil
			}
		}
		return errors.New("neither replica leads")
	})
	return leader, err
}

// stop ends the replicas, and fails if one logged a race or a recovered panic.
func (r *replicas) stop() (err error) {
	for _, replica := range r.current() {
		replica.Kill()
		err = errors.Join(err, crashOf(replica))
	}
	return err
}

// keepLogs saves every replica's log from the cluster's removal.
func (r *replicas) keepLogs() error {
	file, err := os.CreateTemp("", "berth-soak-*.log")
	if err != nil {
		return err
	}
	for i, replica := range r.started {
		_, failed := fmt.Fprintf(file, "==== replica %d\n%s", i, replica.Log())
		err = errors.Join(err, failed)
	}
	log.Printf("the replicas' logs are in %s", file.Name())
	return errors.Join(err, file.Close())
}
