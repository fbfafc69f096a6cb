package server

import (
	"context"

	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/client-go/tools/events"
)

// maxEventWrites is small beside maxBinds, so that events never crowd out binds or the lease.
const maxEventWrites = 16

// limitedSink bounds the events in flight. client-go sends each from a goroutine of its own, and
// holds them all back while it tidies its cache, so thousands can be due at once.
type limitedSink struct {
	events.EventSink
	places chan struct{}
}

func newLimitedSink(sink events.EventSink) limitedSink {
	return limitedSink{EventSink: sink, places: make(chan struct{}, maxEventWrites)}
}

func (s limitedSink) Create(ctx context.Context, event *eventsv1.Event) (*eventsv1.Event, error) {
	defer s.enter()()
	return s.EventSink.Create(ctx, event)
}

func (s limitedSink) Patch(ctx context.Context, event *eventsv1.Event, patch []byte) (*eventsv1.Event, error) {
	defer s.enter()()
	return s.EventSink.Patch(ctx, event, patch)
}

// enter needs no context: the writes that hold the places end with theirs.
func (s limitedSink) enter() (leave func()) {
	s.places <- struct{}{}
	return func() { <-s.places }
}

func (s limitedSink) full() bool { return len(s.places) == cap(s.places) }
