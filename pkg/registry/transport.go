package registry

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"
)

const (
	maxDocumentSize = 4 << 20
	maxHeaderSize   = 64 << 10
	maxRedirects    = 5
	maxRetryAfter   = 6 * time.Hour
	headerTimeout   = 10 * time.Second
)

// guard is the transport under every request, for tokens and redirects too. It holds the rules
// on which hosts are called, and how.
type guard struct {
	listed   map[string]route
	unlisted route
	allowed  []string
	proxy    func(*url.URL) (*url.URL, error)
}

// route is the way to one host.
type route struct {
	transport *http.Transport
	plainHTTP bool
	mirrors   []string
}

func newGuard(cfg *Config) (*guard, error) {
	g := &guard{listed: map[string]route{}, allowed: cfg.AllowedHosts, proxy: httpproxy.FromEnvironment().ProxyFunc()}
	g.unlisted.transport = g.newTransport(cfg.Network)
	for _, host := range cfg.Registries {
		for _, mirror := range host.Mirrors {
			name, _, _ := strings.Cut(mirror, "/")
			g.listed[canonicalHost(name)] = g.unlisted
		}
	}
	for i, host := range cfg.Registries {
		r := route{transport: g.newTransport(cfg.Network), plainHTTP: host.PlainHTTP, mirrors: host.Mirrors}
		if host.CAFile != "" {
			roots, err := readRoots(host.CAFile)
			if err != nil {
				return nil, fmt.Errorf("images.registries[%d].caFile: %w", i, err)
			}
			r.transport.TLSClientConfig = &tls.Config{RootCAs: roots}
		}
		g.listed[canonicalHost(host.Host)] = r
	}
	return g, nil
}

func (g *guard) newTransport(network Network) *http.Transport {
	if network == nil {
		network = systemNetwork{net.DefaultResolver, &net.Dialer{Timeout: dialTimeout}}
	}
	return &http.Transport{
		Proxy: func(req *http.Request) (*url.URL, error) { return g.proxy(req.URL) },
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			return dial(ctx, network, address)
		},
		ForceAttemptHTTP2: true,
		// Without pings, a dead connection would be used until the kernel gives it up.
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: headerTimeout, PingTimeout: dialTimeout},
		TLSHandshakeTimeout:    headerTimeout,
		ResponseHeaderTimeout:  headerTimeout,
		MaxResponseHeaderBytes: maxHeaderSize,
		MaxIdleConns:           8 * lookupsPerHost,
		MaxIdleConnsPerHost:    lookupsPerHost,
		IdleConnTimeout:        90 * time.Second,
	}
}

func readRoots(path string) (*x509.CertPool, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	if !roots.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return roots, nil
}

// allows reports whether a canonical host may be called at all.
func (g *guard) allows(host string) bool {
	_, listed := g.listed[host]
	return listed || len(g.allowed) == 0 ||
		slices.ContainsFunc(g.allowed, func(pattern string) bool { return hostMatches(pattern, host) })
}

// RoundTrip sends a request if the rules let it. Its errors all have a Class.
func (g *guard) RoundTrip(req *http.Request) (*http.Response, error) {
	host := canonicalHost(req.URL.Host)
	r, listed := g.listed[host]
	if !listed {
		r = g.unlisted
	}
	target := *req.URL
	if r.plainHTTP {
		target.Scheme = "http"
	}
	proxy, err := g.proxy(&target)
	switch {
	case err != nil:
		return nil, Unreachable
	case !g.allows(host):
		return nil, NotAllowed
	case target.Scheme != "https" && !r.plainHTTP:
		return nil, PlainHTTP
	case proxy != nil && !listed && looksLocal(target.Hostname()):
		return nil, LocalAddress
	case redirects(req) > maxRedirects:
		return nil, TooLarge
	}
	req = req.WithContext(context.WithValue(req.Context(), anyAddressKey{}, listed || proxy != nil))
	req.URL = &target
	return send(r.transport, req)
}

func send(transport *http.Transport, req *http.Request) (*http.Response, error) {
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return nil, classOfNetworkError(err)
	}
	if until, ok := retryAfter(resp); ok {
		_ = resp.Body.Close()
		return nil, &retryAfterError{class: classOfStatus(resp.StatusCode), until: until}
	}
	resp.Body = http.MaxBytesReader(nil, resp.Body, maxDocumentSize)
	return resp, nil
}

// redirects counts the hops that led to a request.
func redirects(req *http.Request) int {
	hops := 0
	for ; req.Response != nil; req = req.Response.Request {
		hops++
	}
	return hops
}

// retryAfter reads when a registry that refuses wants to be asked again.
func retryAfter(resp *http.Response) (time.Time, bool) {
	if resp.StatusCode != http.StatusTooManyRequests && resp.StatusCode != http.StatusServiceUnavailable {
		return time.Time{}, false
	}
	header := resp.Header.Get("Retry-After")
	var wait time.Duration
	if seconds, err := strconv.ParseUint(header, 10, 31); err == nil || errors.Is(err, strconv.ErrRange) {
		wait = time.Duration(seconds) * time.Second
	} else if date, err := http.ParseTime(header); err == nil {
		wait = time.Until(date)
	}
	return time.Now().Add(min(wait, maxRetryAfter)), wait > 0
}
