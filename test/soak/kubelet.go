package main

import (
	"context"
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/berth-scheduler/berth/test/soak/check"
)

// This file stands in for the kubelets and the garbage collectors. A pod goes only once a
// snapshot has shown it bound or evicted, so the checker misses no pod, even in an outage.

// lifetimeAnnotation is how long a pod runs once bound.
const lifetimeAnnotation = "soak/lifetime"

// reap removes pods that are done, evicted or on a lost node, and gangs that lost a member.
func (w *world) reap(s *check.Snapshot) (actions []action) {
	for i := range s.Pods {
		pod := &s.Pods[i]
		lost := pod.Spec.NodeName != "" && s.Nodes[pod.Spec.NodeName] == nil
		if lost || pod.DeletionTimestamp != nil || check.Finished(pod) && len(pod.Finalizers) == 0 {
			actions = append(actions, w.remove(pod))
		}
	}
	for i := range s.Groups {
		if members := s.Members(&s.Groups[i]); len(members) < int(s.Groups[i].Spec.MinMember) {
			actions = append(actions, w.removeGang(&s.Groups[i], members))
		}
	}
	return actions
}

// runPods starts the pods that can run on their node, and ends those whose time is up.
func (w *world) runPods(s *check.Snapshot) []action {
	actions := append(w.end(s, expired), w.removeCompleteJobs)
	for i := range s.Pods {
		pod := &s.Pods[i]
		node := s.Nodes[pod.Spec.NodeName]
		if node != nil && pod.DeletionTimestamp == nil && pod.Status.Phase == v1.PodPending && !expired(pod) && check.RunsOn(pod, node) {
			actions = append(actions, func(ctx context.Context) error { return w.cluster.MarkReady(ctx, pod) })
		}
	}
	return actions
}

// drain ends each of Berth's pods as soon as it is bound. A gang that is partly bound stays.
// It waits for no other program: after an outage their informers can be a minute behind, and the
// Job controller keeps its finalizer for good on a pod that it first saw after the Job had gone.
func (w *world) drain(s *check.Snapshot) []action {
	due := func(pod *v1.Pod) bool { return isBound(pod) || !check.Berths(pod) }
	actions := append(w.reap(s), w.end(s, due)...)
	for i := range s.Pods {
		pod := &s.Pods[i]
		if len(pod.Finalizers) > 0 && (check.Finished(pod) || pod.DeletionTimestamp != nil) {
			actions = append(actions, func(ctx context.Context) error { return w.cluster.Remove(ctx, pod.DeepCopy()) })
		}
	}
	return actions
}

// end ends the pods that are due, and the gangs whose members all are.
func (w *world) end(s *check.Snapshot, due func(*v1.Pod) bool) (actions []action) {
	for i := range s.Pods {
		switch pod := &s.Pods[i]; {
		case !due(pod) || check.Finished(pod) || pod.Labels[v1alpha1.PodGroupLabel] != "":
		case len(pod.Finalizers) > 0: // A Job counts it.
			actions = append(actions, func(ctx context.Context) error {
				return w.cluster.PatchStatus(ctx, pod, v1.PodStatus{Phase: v1.PodSucceeded})
			})
		default:
			actions = append(actions, w.remove(pod))
		}
	}
	for i := range s.Groups {
		if members := s.Members(&s.Groups[i]); !slices.ContainsFunc(members, func(pod *v1.Pod) bool { return !due(pod) }) {
			actions = append(actions, w.removeGang(&s.Groups[i], members))
		}
	}
	return actions
}

func isBound(pod *v1.Pod) bool { return pod.Spec.NodeName != "" }

func expired(pod *v1.Pod) bool {
	_, scheduled := podutil.GetPodCondition(&pod.Status, v1.PodScheduled)
	lifetime, _ := time.ParseDuration(pod.Annotations[lifetimeAnnotation]) // The churn wrote it.
	return isBound(pod) && time.Since(scheduled.LastTransitionTime.Time) >= lifetime
}

// remove deletes a pod unless it has changed since the snapshot: it may have been evicted since.
func (w *world) remove(pod *v1.Pod) action {
	return func(ctx context.Context) error {
		return w.cluster.Objects.Delete(ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{ResourceVersion: &pod.ResourceVersion})
	}
}

// removeGang leaves the PodGroup until its members are gone, so that reap can finish the job.
func (w *world) removeGang(group *v1alpha1.PodGroup, members []*v1.Pod) action {
	return func(ctx context.Context) error {
		for _, pod := range members {
			if err := client.IgnoreNotFound(w.remove(pod)(ctx)); err != nil {
				return err
			}
		}
		return w.cluster.Remove(ctx, group)
	}
}

func (w *world) removeCompleteJobs(ctx context.Context) error {
	return w.cluster.Objects.DeleteAllOf(ctx, &batchv1.Job{}, client.InNamespace(namespace),
		client.MatchingFields{"status.successful": strconv.Itoa(jobSize)}, client.PropagationPolicy(metav1.DeletePropagationBackground))
}
