package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// Patience is how long a wait lasts unless its context has a deadline. It allows for a
// busy machine, yet is far short of the five minutes after which the scheduler retries
// every pod: a pod that binds within it was woken by an event.
const Patience = time.Minute

type finalError struct{ error }

// GiveUp marks an error as one that waiting cannot mend, so that Poll returns it at once.
func GiveUp(err error) error { return finalError{err} }

// Poll calls check until it returns nil. If time runs out, the error holds its last complaint.
func Poll(ctx context.Context, what string, check func() error) error {
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, Patience)
		defer cancel()
	}
	var last error
	backoff := wait.Backoff{Duration: 10 * time.Millisecond, Factor: 1.3, Steps: 100, Cap: 250 * time.Millisecond}
	err := backoff.DelayFunc().Until(ctx, true, true, func(context.Context) (bool, error) {
		last = check()
		if errors.As(last, &finalError{}) {
			return false, last
		}
		return last == nil, nil
	})
	if err != nil {
		return fmt.Errorf("waiting for %s: %w", what, cmp.Or(last, err))
	}
	return nil
}

// WaitPod waits until check accepts the server's copy of a pod, and returns that copy.
func (c *Cluster) WaitPod(ctx context.Context, pod *v1.Pod, what string, check func(*v1.Pod) error) (current *v1.Pod, err error) {
	err = Poll(ctx, "pod "+pod.Name+" "+what, func() (err error) {
		if current, err = c.Client.CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{}); err != nil {
			return err
		}
		return check(current)
	})
	return current, err
}

// WaitBound waits until a pod has a node, and returns the node's name.
func (c *Cluster) WaitBound(ctx context.Context, pod *v1.Pod) (string, error) {
	bound, err := c.WaitPod(ctx, pod, "to be bound", func(pod *v1.Pod) error {
		if pod.Spec.NodeName == "" {
			return fmt.Errorf("it is Pending: %q", PendingMessage(pod))
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	return bound.Spec.NodeName, nil
}

// WaitPending waits until a pod is Unschedulable with a message that holds all the
// phrases, and returns the message. It fails at once if the pod is bound.
func (c *Cluster) WaitPending(ctx context.Context, pod *v1.Pod, phrases ...string) (string, error) {
	pending, err := c.WaitPod(ctx, pod, fmt.Sprintf("to be Unschedulable with %q", phrases), func(pod *v1.Pod) error {
		if pod.Spec.NodeName != "" {
			return GiveUp(fmt.Errorf("it is bound to %s", pod.Spec.NodeName))
		}
		if message := PendingMessage(pod); message == "" || !ContainsAll(message, phrases...) {
			return fmt.Errorf("its message is %q", message)
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	return PendingMessage(pending), nil
}

// PendingMessage is why a pod is Unschedulable, or "" if it is not.
func PendingMessage(pod *v1.Pod) string {
	_, condition := podutil.GetPodCondition(&pod.Status, v1.PodScheduled)
	if condition == nil || condition.Reason != v1.PodReasonUnschedulable {
		return ""
	}
	return condition.Message
}

// Events returns the events about an object that was read from the server.
func (c *Cluster) Events(ctx context.Context, object metav1.Object) ([]v1.Event, error) {
	list, err := c.Client.CoreV1().Events(object.GetNamespace()).List(ctx,
		metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(object.GetUID())})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// WaitEvent waits for an event about an object whose type, reason and message
// together hold all the phrases.
func (c *Cluster) WaitEvent(ctx context.Context, object metav1.Object, phrases ...string) (found v1.Event, err error) {
	err = Poll(ctx, fmt.Sprintf("an event about %s with %q", object.GetName(), phrases), func() error {
		events, err := c.Events(ctx, object)
		if err != nil {
			return err
		}
		var seen []string
		for _, event := range events {
			text := event.Type + " " + event.Reason + " " + event.Message
			if ContainsAll(text, phrases...) {
				found = event
				return nil
			}
			seen = append(seen, text)
		}
		return fmt.Errorf("its events are %q", seen)
	})
	return found, err
}

// ContainsAll reports whether text holds every phrase.
func ContainsAll(text string, phrases ...string) bool {
	return !slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(text, phrase) })
}
