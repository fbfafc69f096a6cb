// Package fakeregistry runs an OCI registry on loopback for tests, benchmarks and the demo.
// It counts requests, can ask for credentials, and misbehaves on demand.
package fakeregistry

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/registry"
)

// Options configure a Registry. The zero value is a public registry on plain HTTP.
type Options struct {
	// Auth is how clients prove that they know Username and Password.
	Auth               Auth
	Username, Password string
	// TLS serves HTTPS with a certificate that only CertificatePEM vouches for.
	TLS bool
}

// Counts are the requests that a Registry has received, whatever it answered.
type Counts struct {
	Total, ManifestGets, ManifestHeads, Blobs, Tokens int
}

// Manifests is the number of manifest requests of either method.
func (c Counts) Manifests() int { return c.ManifestGets + c.ManifestHeads }

// Registry is a running registry. Its methods are safe for concurrent use.
type Registry struct {
	options Options
	store   http.Handler
	server  *httptest.Server

	mu           sync.Mutex
	counts       Counts
	latency      time.Duration
	fault        Fault
	faultChanged chan struct{}
}

// Start serves an empty registry on a free loopback port until Close.
func Start(options Options) *Registry {
	quiet := log.New(io.Discard, "", 0)
	r := &Registry{options: options, store: registry.New(registry.Logger(quiet)), faultChanged: make(chan struct{})}
	r.server = httptest.NewUnstartedServer(r)
	r.server.Config.ErrorLog = quiet
	if options.TLS {
		r.server.StartTLS()
	} else {
		r.server.Start()
	}
	return r
}

// Close stops the registry and ends the requests that hang.
func (r *Registry) Close() {
	r.SetFault(Unavailable)
	r.server.Close()
}

// Host is the registry's address, as in "127.0.0.1:41234".
func (r *Registry) Host() string { return r.server.Listener.Addr().String() }

// Ref turns a name such as "team/app:v1" into an image reference to this registry.
func (r *Registry) Ref(name string) string { return r.Host() + "/" + name }

// CertificatePEM is the certificate to trust under Options.TLS. It is valid for 127.0.0.1 and *.example.com.
func (r *Registry) CertificatePEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.server.Certificate().Raw})
}

// Counts returns the requests so far. Pushes are not counted.
func (r *Registry) Counts() Counts {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.counts
}

// SetLatency delays every later answer.
func (r *Registry) SetLatency(latency time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.latency = latency
}

// ServeHTTP answers a client, so that a test can put a server of its own in front.
func (r *Registry) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	time.Sleep(r.count(req))
	if !r.misbehave(w, req) && r.authorize(w, req) {
		r.store.ServeHTTP(w, req)
	}
}

func (r *Registry) count(req *http.Request) (latency time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counts.Total++
	switch path := req.URL.Path; {
	case path == tokenPath:
		r.counts.Tokens++
	case strings.Contains(path, "/blobs/"):
		r.counts.Blobs++
	case strings.Contains(path, "/manifests/") && req.Method == http.MethodHead:
		r.counts.ManifestHeads++
	case strings.Contains(path, "/manifests/"):
		r.counts.ManifestGets++
	}
	return r.latency
}
