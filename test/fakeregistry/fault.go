package fakeregistry

import (
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// Marker is in the body of every refusal and fault, so that a test can show that no registry text leaks.
const Marker = "TEXT-FROM-THE-REGISTRY"

// Fault is a way to misbehave on every request.
type Fault struct {
	hang       bool
	status     int
	retryAfter time.Duration
}

// The faults that need no argument.
var (
	// Healthy is the absence of a fault.
	Healthy = Fault{}
	// Hang answers nothing until the client gives up or the fault is changed.
	Hang = Fault{hang: true}
	// Unavailable answers 503.
	Unavailable = Status(http.StatusServiceUnavailable)
	// Garbage answers 200 with a body that is no manifest.
	Garbage = Status(http.StatusOK)
)

// Status answers with the given HTTP status.
func Status(code int) Fault { return Fault{status: code} }

// RateLimited answers 429 with a Retry-After header in whole seconds.
func RateLimited(retryAfter time.Duration) Fault {
	return Fault{status: http.StatusTooManyRequests, retryAfter: retryAfter}
}

// SetFault applies to later requests, and to those that hang.
func (r *Registry) SetFault(fault Fault) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fault = fault
	close(r.faultChanged)
	r.faultChanged = make(chan struct{})
}

// misbehave reports whether a fault has dealt with the request.
func (r *Registry) misbehave(w http.ResponseWriter, req *http.Request) bool {
	r.mu.Lock()
	fault, changed := r.fault, r.faultChanged
	r.mu.Unlock()
	switch {
	case fault == Healthy:
		return false
	case fault.hang:
		select {
		case <-changed:
			return r.misbehave(w, req)
		case <-req.Context().Done():
			return true
		}
	case fault.retryAfter > 0:
		w.Header().Set("Retry-After", strconv.Itoa(int(fault.retryAfter.Seconds())))
	}
	refuse(w, fault.status)
	return true
}

func refuse(w http.ResponseWriter, status int) {
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, `{"errors":[{"code":"UNKNOWN","message":%q}]}`, Marker)
}
