package server

import (
	"context"
	"net/http"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
)

const redialPeriod = 500 * time.Millisecond

// redialing holds a read until the API server listens again. An informer doubles its pause at each
// refused connection, up to a minute, and cannot be told otherwise: a few short outages would leave
// the leader blind long after the last. An answer, such as "too many requests", still slows it.
type redialing struct{ next http.RoundTripper }

func redial(next http.RoundTripper) http.RoundTripper { return redialing{next} }

func (t redialing) RoundTrip(req *http.Request) (response *http.Response, err error) {
	if req.Method != http.MethodGet {
		return t.next.RoundTrip(req)
	}
	pause := wait.Backoff{Duration: redialPeriod, Jitter: 1}.DelayFunc()
	// If the context ends first, the last refusal says more than its error does.
	_ = pause.Until(req.Context(), true, true, func(context.Context) (bool, error) {
		response, err = t.next.RoundTrip(req)
		return !utilnet.IsConnectionRefused(err), nil
	})
	return response, err
}

// WrappedRoundTripper lets client-go close the connections underneath.
func (t redialing) WrappedRoundTripper() http.RoundTripper { return t.next }
