package registry

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/berth-scheduler/berth/test/fakeregistry"
)

func TestLocalAddressesAreNeverDialled(t *testing.T) {
	for _, address := range []string{
		"127.0.0.1", "127.8.9.1", "::1", "0.0.0.0", "::", "169.254.169.254", "fe80::1%eth0", "224.0.0.1",
		"::ffff:127.0.0.1", "::ffff:169.254.169.254", "fd00:ec2::254", "100.100.100.200", "168.63.129.16",
	} {
		t.Run(address, func(t *testing.T) {
			w := newWorld(t)
			w.network.names["local.example"] = []netip.Addr{netip.MustParseAddr(address)}
			w.serve("redirect.example", func(rw http.ResponseWriter, req *http.Request) {
				http.Redirect(rw, req, "https://local.example/", http.StatusTemporaryRedirect)
			})
			w.serve("realm.example", challenge("https://local.example/token"))
			for _, host := range []string{"local.example", "redirect.example", "realm.example"} {
				w.want(host+"/app", "local_address")
			}
			if slices.ContainsFunc(w.network.dialled, func(a string) bool { return !strings.HasPrefix(a, "192.0.2.") }) {
				t.Errorf("dialled %v", w.network.dialled)
			}
		})
	}
}

func challenge(realm string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", `Bearer realm="`+realm+`"`)
		w.WriteHeader(http.StatusUnauthorized)
	}
}

func TestOnlyAListedHostMayBeLocal(t *testing.T) {
	w := newWorld(t)
	w.Registries = []Host{{Host: "127.0.0.1:5000"}}
	w.serve("realm.example", challenge("https://169.254.169.254/token"))
	w.network.names["mixed.example"] = []netip.Addr{netip.MustParseAddr("127.0.0.1"), netip.MustParseAddr("10.0.0.1")}
	w.want("127.0.0.1:5000/app", "unreachable")
	w.want("127.0.0.1:5001/app", "local_address")
	w.want("mixed.example/app", "unreachable")
	if want := []string{"127.0.0.1:5000", "10.0.0.1:443"}; !slices.Equal(w.network.dialled, want) {
		t.Errorf("dialled %v, want %v", w.network.dialled, want)
	}
	w.want("realm.example/app", "local_address")
}

func TestTLSIsRequiredAndVerified(t *testing.T) {
	w := newWorld(t)
	secure := w.registry("trusted.example.com", fakeregistry.Options{TLS: true})
	secure.Push("app:latest", arm64)
	w.name("untrusted.example.com", secure.Host())
	plain := w.registry("listed.example", private(fakeregistry.Basic))
	w.name("plain.example", plain.Host())
	w.network.servers[netip.MustParseAddr("10.0.0.1")] = plain.Host()
	w.serve("downgrade.example", func(rw http.ResponseWriter, req *http.Request) {
		http.Redirect(rw, req, "http://plain.example/v2/", http.StatusFound)
	})

	w.want("trusted.example.com/app", arm64)
	w.want("untrusted.example.com/app", "certificate")
	w.want("plain.example/app", "plain_http")
	w.want("10.0.0.1:5000/app", "plain_http", login("10.0.0.1:5000", "right")) // The library would fall back to HTTP.
	w.want("downgrade.example/app", "plain_http")
	wantCount(t, "requests in plain HTTP", plain.Counts().Total, 0)
}

func TestAllowedHosts(t *testing.T) {
	w, _ := worldWithApp(t)
	w.AllowedHosts = []string{"*.allowed.example", "one.example:5000"}
	w.serve("realm.example", challenge("https://elsewhere.example/token"))
	w.want(app, both)
	for host, want := range map[string]string{
		"a.b.allowed.example":        "unreachable",
		"a.allowed.example:5000":     "unreachable",
		"one.example:5000":           "unreachable",
		"one.example":                "not_allowed",
		"a.allowed.example.evil.com": "not_allowed",
		"docker.io":                  "not_allowed",
		"realm.example":              "not_allowed",
	} {
		w.want(host+"/app", want)
	}
}

func TestProxyVariables(t *testing.T) {
	w := newWorld(t)
	r := fakeregistry.Start(fakeregistry.Options{})
	defer r.Close()
	r.Push("app:v1", arm64)
	// A registry serves proxy requests for plain HTTP as it does its own.
	w.network.names["proxy.example"] = []netip.Addr{netip.MustParseAddr("127.0.0.1")}
	w.network.servers[netip.MustParseAddr("127.0.0.1")] = r.Host()
	w.Registries = []Host{{Host: "registry.example", PlainHTTP: true}, {Host: "direct.example", PlainHTTP: true}}
	t.Setenv("HTTP_PROXY", "http://proxy.example:3128")
	t.Setenv("HTTPS_PROXY", "http://proxy.example:3128")
	t.Setenv("NO_PROXY", "direct.example")

	w.want(app, arm64)
	before := r.Counts().Total
	w.want("direct.example/app:v1", "unreachable")
	for _, host := range []string{"169.254.169.254", "0x7f.1", "2130706433:80", "a.localhost", "metadata.google.internal"} {
		w.want(host+"/app:v1", "local_address")
	}
	wantCount(t, "requests to the proxy", r.Counts().Total, before)
}

func TestRedirectCarriesNoCredential(t *testing.T) {
	w := newWorld(t)
	content := w.registry("content.example", fakeregistry.Options{})
	content.Push("app:v1", arm64)
	var redirected, leaked atomic.Int64
	w.serve("cdn.registry.example", func(rw http.ResponseWriter, req *http.Request) {
		redirected.Add(1)
		leaked.Add(int64(len(req.Header.Values("Authorization"))))
		content.ServeHTTP(rw, req)
	})
	w.serve("registry.example", func(rw http.ResponseWriter, req *http.Request) {
		if _, _, ok := req.BasicAuth(); !ok {
			rw.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.Redirect(rw, req, "http://cdn.registry.example"+req.URL.Path, http.StatusTemporaryRedirect)
	})
	w.want(app, arm64, login("registry.example", "right"))
	wantCount(t, "redirected requests", int(redirected.Load()), 2)
	wantCount(t, "with a credential", int(leaked.Load()), 0)
}

func TestOddRegistries(t *testing.T) {
	type handler = func(http.ResponseWriter, *http.Request, *fakeregistry.Registry)
	for name, tc := range map[string]struct {
		onManifest handler
		image      string
		want       string
	}{
		"no HEAD": {image: app, want: both, onManifest: func(w http.ResponseWriter, req *http.Request, r *fakeregistry.Registry) {
			if req.Method == http.MethodHead {
				w.WriteHeader(http.StatusMethodNotAllowed)
				return
			}
			r.ServeHTTP(w, req)
		}},
		"no digest header": {image: app, want: amd64, onManifest: func(w http.ResponseWriter, _ *http.Request, _ *fakeregistry.Registry) {
			_, _ = w.Write([]byte(index(labelled("linux", "amd64", ""))))
		}},
		"other content than the digest's": {image: app + "@" + fakeregistry.Digest(nil), want: "malformed",
			onManifest: func(w http.ResponseWriter, _ *http.Request, _ *fakeregistry.Registry) {
				_, _ = w.Write([]byte(index(labelled("linux", "amd64", ""))))
			}},
		"document at the limit": {image: app, want: amd64, onManifest: func(w http.ResponseWriter, _ *http.Request, _ *fakeregistry.Registry) {
			body := index(labelled("linux", "amd64", ""))
			_, _ = w.Write([]byte(strings.Repeat(" ", maxDocumentSize-len(body)) + body))
		}},
		"endless document": {image: app, want: "too_large", onManifest: func(w http.ResponseWriter, req *http.Request, _ *fakeregistry.Registry) {
			for err := error(nil); err == nil && req.Method == http.MethodGet; {
				_, err = w.Write(make([]byte, 1<<16))
			}
		}},
		"endless redirects": {image: app, want: "too_large", onManifest: func(w http.ResponseWriter, req *http.Request, _ *fakeregistry.Registry) {
			http.Redirect(w, req, req.URL.Path, http.StatusFound)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			r := w.registry("behind.example", fakeregistry.Options{})
			r.Push("app:v1", amd64, arm64)
			w.serve("registry.example", func(rw http.ResponseWriter, req *http.Request) {
				if strings.Contains(req.URL.Path, "/manifests/") {
					tc.onManifest(rw, req, r)
				}
			})
			for range 2 {
				if got := w.lookup(tc.image); outcome(got) != tc.want || got.Known() && got.Failure != "" {
					t.Errorf("got %+v, want %s", got, tc.want)
				}
				w.advance(maxAge)
			}
		})
	}
}

func TestSilentRegistryTimesOut(t *testing.T) {
	w, r := worldWithApp(t)
	r.SetFault(fakeregistry.Hang)
	w.start().guard.listed["registry.example"].transport.ResponseHeaderTimeout = 10 * time.Millisecond
	w.want(app, "timeout")
}

func TestRetryAfterForms(t *testing.T) {
	for header, want := range map[string]time.Duration{
		"120":                  2 * time.Minute,
		"99999999999999999999": maxRetryAfter,
		"-1":                   0,
		"soon":                 0,
		time.Now().Add(time.Hour).UTC().Format(http.TimeFormat): time.Hour,
	} {
		until, ok := retryAfter(&http.Response{StatusCode: http.StatusServiceUnavailable, Header: http.Header{"Retry-After": {header}}})
		if got := time.Until(until).Round(time.Minute); ok != (want > 0) || got != want {
			t.Errorf("%q: got %v, %v, want %v", header, got, ok, want)
		}
	}
}
