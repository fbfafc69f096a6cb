package registry

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/test/fakeregistry"
)

const (
	amd64, arm64 = "linux/amd64", "linux/arm64"
	both         = amd64 + "," + arm64
	maxAge       = time.Minute
)

func TestMain(m *testing.M) {
	if os.Getenv(providerPasswordVariable) != "" {
		os.Exit(actAsProvider())
	}
	// The fake network has no proxy but the one that a test gives it.
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"} {
		_ = os.Unsetenv(name)
	}
	os.Exit(m.Run())
}

// fakeNetwork gives names to the test's own servers. It connects to nothing else.
type fakeNetwork struct {
	mu      sync.Mutex
	names   map[string][]netip.Addr
	servers map[netip.Addr]string
	dialled []string
}

func (n *fakeNetwork) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	if address, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{address}, nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if addresses := n.names[host]; addresses != nil {
		return addresses, nil
	}
	return nil, &net.DNSError{Name: host, IsNotFound: true}
}

func (n *fakeNetwork) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	n.mu.Lock()
	n.dialled = append(n.dialled, address)
	server := n.servers[netip.MustParseAddrPort(address).Addr()]
	n.mu.Unlock()
	if server == "" {
		return nil, errors.New("connection refused")
	}
	return new(net.Dialer).DialContext(ctx, network, server)
}

// world is a Config, a network and a clock for one test.
type world struct {
	testing.TB
	Config
	network *fakeNetwork
	client  *Client
	elapsed atomic.Int64
}

func newWorld(t testing.TB) *world {
	network := &fakeNetwork{names: map[string][]netip.Addr{}, servers: map[netip.Addr]string{}}
	return &world{TB: t, Network: network, network: network}
}

// name makes a server of the test's reachable as host, at an address reserved for documentation.
func (w *world) name(host, server string) {
	address := netip.AddrFrom4([4]byte{192, 0, 2, byte(len(w.network.servers) + 1)})
	w.network.names[host], w.network.servers[address] = []netip.Addr{address}, server
}

// registry starts a registry that is listed in the Config as host.
func (w *world) registry(host string, options fakeregistry.Options, mirrors ...string) *fakeregistry.Registry {
	r := fakeregistry.Start(options)
	w.Cleanup(r.Close)
	w.name(host, r.Host())
	entry := Host{Host: host, PlainHTTP: !options.TLS, Mirrors: mirrors}
	if options.TLS {
		entry.CAFile = w.file("ca.pem", r.CertificatePEM())
	}
	w.Registries = append(w.Registries, entry)
	return r
}

// serve starts a plain HTTP server that is listed in the Config as host.
func (w *world) serve(host string, handler http.HandlerFunc) {
	server := httptest.NewServer(handler)
	w.Cleanup(server.Close)
	w.name(host, server.Listener.Addr().String())
	w.Registries = append(w.Registries, Host{Host: host, PlainHTTP: true})
}

func (w *world) file(name string, content []byte) string {
	path := filepath.Join(w.TempDir(), name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		w.Fatal(err)
	}
	return path
}

func (w *world) advance(d time.Duration) { w.elapsed.Add(int64(d)) }

// start makes the client, after which the Config has no effect.
func (w *world) start() *Client {
	w.Helper()
	if w.client == nil {
		if errs := w.Validate(nil); len(errs) > 0 {
			w.Fatal(errs)
		}
		client, err := New(w.Config)
		if err != nil {
			w.Fatal(err)
		}
		started := time.Now()
		client.now = func() time.Time { return started.Add(time.Duration(w.elapsed.Load())) }
		w.client = client
	}
	return w.client
}

func (w *world) lookup(image string, keyrings ...Keyring) Answer {
	w.Helper()
	ref, ok := ParseReference(image)
	if !ok {
		w.Errorf("%q does not parse", image)
	}
	return w.start().Query(w.Context(), ref, keyrings).Lookup(w.Context(), maxAge)
}

// want checks the platforms of an image, or the class of its failure.
func (w *world) want(image, want string, keyrings ...Keyring) {
	w.Helper()
	if got := outcome(w.lookup(image, keyrings...)); got != want {
		w.Errorf("%s: got %s, want %s", image, got, want)
	}
}

func outcome(a Answer) string {
	if a.Known() {
		return a.Platforms.String()
	}
	return string(a.Failure)
}

func private(auth fakeregistry.Auth) fakeregistry.Options {
	return fakeregistry.Options{Auth: auth, Username: "user", Password: "right"}
}

func login(host, password string) Keyring {
	keyring, _ := KeyringOf(&v1.Secret{
		Type: v1.SecretTypeDockerConfigJson,
		Data: map[string][]byte{v1.DockerConfigJsonKey: fakeregistry.DockerConfig(host, "user", password)},
	})
	return keyring
}
