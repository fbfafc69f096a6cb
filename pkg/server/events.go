package server

import (
	"context"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	eventsclient "k8s.io/client-go/kubernetes/typed/events/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/tools/reference"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler/profile"
)

const (
	maxDeferredEvents = 50_000
	// The pause keeps the catching up from becoming a burst of its own. A batch shares its wake-ups
	// and system calls, which are much of what a lone event costs.
	eventBatch = 100
	eventPause = 200 * time.Millisecond
)

// startEvents gives the profiles' recorders, whose events yield to binds.
func startEvents(ctx context.Context, cfg *rest.Config, binding func() bool) (profile.RecorderFactory, error) {
	client, err := eventsclient.NewForConfig(cfg) // with a rate limit of its own
	if err != nil {
		return nil, err
	}
	sink := newLimitedSink(&events.EventSinkImpl{Interface: client})
	broadcaster := events.NewBroadcaster(sink)
	backlog := newEventBacklog(func() bool { return binding() || sink.full() })
	go backlog.run(ctx)
	return func(name string) events.EventRecorderLogger {
		return deferringRecorder{EventRecorderLogger: broadcaster.NewRecorder(scheme.Scheme, name), backlog: backlog}
	}, broadcaster.StartRecordingToSinkWithContext(ctx)
}

// eventBacklog holds Scheduled events back during a burst of binds. Each costs the API server as
// much as the bind that it reports. Past its size events are written at once, so none is dropped.
type eventBacklog struct {
	busy    func() bool
	pending chan func()
}

func newEventBacklog(busy func() bool) *eventBacklog {
	return &eventBacklog{busy: busy, pending: make(chan func(), maxDeferredEvents)}
}

func (b *eventBacklog) run(ctx context.Context) {
	wait.NonSlidingUntilWithContext(ctx, func(context.Context) {
		if b.busy() {
			return
		}
		for range min(len(b.pending), eventBatch) {
			(<-b.pending)()
		}
	}, eventPause)
}

// deferringRecorder passes every other event straight on.
type deferringRecorder struct {
	events.EventRecorderLogger
	backlog *eventBacklog
}

func (r deferringRecorder) WithLogger(logger klog.Logger) events.EventRecorderLogger {
	return deferringRecorder{EventRecorderLogger: r.EventRecorderLogger.WithLogger(logger), backlog: r.backlog}
}

func (r deferringRecorder) Eventf(regarding, related runtime.Object, eventType, reason, action, note string, args ...any) {
	if pod, ok := regarding.(*v1.Pod); ok && reason == "Scheduled" && r.backlog.busy() {
		// A reference, so that the backlog keeps no pod alive.
		if ref, err := reference.GetReference(scheme.Scheme, pod); err == nil {
			text := fmt.Sprintf(note, args...)
			select {
			case r.backlog.pending <- func() { r.EventRecorderLogger.Eventf(ref, related, eventType, reason, action, "%s", text) }:
				return
			default:
			}
		}
	}
	r.EventRecorderLogger.Eventf(regarding, related, eventType, reason, action, note, args...)
}
