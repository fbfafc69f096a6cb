package server

import (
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

func (t redialing) RoundTrip(req *http.Request) (*http.Response, error) {
	for {
		response, err := t.next.RoundTrip(req)
		if req.Method != http.MethodGet || !utilnet.IsConnectionRefused(err) {
			return response, err
		}
		select {
		case <-req.Context().Done():
			return nil, err
		case <-time.After(wait.Jitter(redialPeriod, 1)):
		}
	}
}

// WrappedRoundTripper lets client-go close the connections underneath.
func (t redialing) WrappedRoundTripper() http.RoundTripper { return t.next }
