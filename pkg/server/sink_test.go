package server

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"

	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/client-go/tools/events"
)

// slowSink answers one write for each value sent to done.
type slowSink struct {
	events.EventSink
	started atomic.Int32
	done    chan struct{}
}

func (s *slowSink) Create(_ context.Context, event *eventsv1.Event) (*eventsv1.Event, error) {
	s.started.Add(1)
	<-s.done
	return event, nil
}

func (s *slowSink) Patch(ctx context.Context, event *eventsv1.Event, _ []byte) (*eventsv1.Event, error) {
	return s.Create(ctx, event)
}

func TestAFloodOfEventsIsWrittenAFewAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const flood = 1000
		server := &slowSink{done: make(chan struct{})}
		sink := newLimitedSink(server)
		want := func(started int32, full bool) {
			t.Helper()
			synctest.Wait()
			if got := server.started.Load(); got != started || sink.full() != full {
				t.Errorf("%d writes began and full is %t, want %d and %t", got, sink.full(), started, full)
			}
		}
		for range flood / 2 {
			go func() { _, _ = sink.Create(t.Context(), &eventsv1.Event{}) }()
			go func() { _, _ = sink.Patch(t.Context(), &eventsv1.Event{}, nil) }()
		}
		want(maxEventWrites, true)
		server.done <- struct{}{}
		want(maxEventWrites+1, true)
		close(server.done)
		want(flood, false)
	})
}
