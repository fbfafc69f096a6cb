package memory

import (
	"context"
	"time"

	"k8s.io/client-go/tools/cache"
)

// informer holds objects that are put into it, and tells its handlers before it returns. It takes its store from a
// real informer, which is never run. Handlers must be added before the objects.
type informer struct {
	cache.SharedIndexInformer
	handlers []cache.ResourceEventHandler
}

// synced is the state of an informer or handler that has nothing to wait for.
type synced struct{}

var closed = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

func (synced) Name() string                          { return "simulated objects" }
func (synced) Done() <-chan struct{}                 { return closed }
func (synced) HasSynced() bool                       { return true }
func (s synced) HasSyncedChecker() cache.DoneChecker { return s }

func (*informer) HasSynced() bool                     { return true }
func (*informer) HasSyncedChecker() cache.DoneChecker { return synced{} }
func (*informer) Run(<-chan struct{})                 {}
func (*informer) RunWithContext(context.Context)      {}

func (i *informer) AddEventHandler(handler cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	i.handlers = append(i.handlers, handler)
	return synced{}, nil
}

func (i *informer) AddEventHandlerWithResyncPeriod(handler cache.ResourceEventHandler, _ time.Duration) (cache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandler(handler)
}

func (i *informer) AddEventHandlerWithOptions(handler cache.ResourceEventHandler, _ cache.HandlerOptions) (cache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandler(handler)
}

// RemoveEventHandler is only called on the way out, when no more objects come.
func (*informer) RemoveEventHandler(cache.ResourceEventHandlerRegistration) error { return nil }

func (i *informer) put(object any) error {
	old, exists, err := i.GetStore().Get(object)
	if err != nil {
		return err
	}
	if err := i.GetStore().Add(object); err != nil {
		return err
	}
	for _, handler := range i.handlers {
		if exists {
			handler.OnUpdate(old, object)
		} else {
			handler.OnAdd(object, false)
		}
	}
	return nil
}

func (i *informer) remove(object any) error {
	if err := i.GetStore().Delete(object); err != nil {
		return err
	}
	for _, handler := range i.handlers {
		handler.OnDelete(object)
	}
	return nil
}
