package server

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// outage fails every request until its end, and answers with status from then on.
type outage struct {
	end     time.Time
	failure error
	status  int
}

func (o outage) RoundTrip(*http.Request) (*http.Response, error) {
	if time.Now().Before(o.end) {
		return nil, &net.OpError{Op: "dial", Err: os.NewSyscallError("connect", o.failure)}
	}
	return &http.Response{StatusCode: o.status, Body: http.NoBody}, nil
}

func TestOnlyRefusedReadsWaitForTheServer(t *testing.T) {
	const deadline = time.Minute
	for name, tc := range map[string]struct {
		method        string
		down          time.Duration
		failure, want error
		status        int
		takes         time.Duration
	}{
		"a read outlasts the outage":      {down: 40 * time.Second, failure: syscall.ECONNREFUSED, status: http.StatusOK, takes: 40 * time.Second},
		"a read ends at its deadline":     {down: time.Hour, failure: syscall.ECONNREFUSED, want: syscall.ECONNREFUSED, takes: deadline},
		"a bind is not held":              {method: http.MethodPost, down: time.Hour, failure: syscall.ECONNREFUSED, want: syscall.ECONNREFUSED},
		"another failure is the caller's": {down: time.Hour, failure: syscall.ECONNRESET, want: syscall.ECONNRESET},
		"a busy server is not pressed":    {status: http.StatusTooManyRequests},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), deadline)
				defer cancel()
				start := time.Now()
				request := httptest.NewRequestWithContext(ctx, cmp.Or(tc.method, http.MethodGet), "/api/v1/pods", nil)
				response, err := redial(outage{start.Add(tc.down), tc.failure, tc.status}).RoundTrip(request)
				status := 0
				if err == nil {
					status, err = response.StatusCode, response.Body.Close()
				}
				if !errors.Is(err, tc.want) || status != tc.status {
					t.Errorf("got %d and %v, want %d and %v", status, err, tc.status, tc.want)
				}
				if took := time.Since(start); took < tc.takes || took > tc.takes+min(tc.takes, 2*redialPeriod) {
					t.Errorf("took %v on the fake clock, want %v", took, tc.takes)
				}
			})
		})
	}
}
