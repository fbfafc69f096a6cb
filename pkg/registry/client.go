// Package registry reads the platforms of an image from its registry. It holds the transport and
// its limits, the credentials, and a cache in which no credential answers for another.
package registry

import (
	"context"
	"slices"
	"time"

	"github.com/maypok86/otter/v2"
	"github.com/opencontainers/go-digest"
	"golang.org/x/sync/singleflight"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/credentialprovider"

	"github.com/berth-scheduler/berth/pkg/platform"
)

const (
	lookupsPerHost   = 24
	providersPerHost = 2
	lookupTimeout    = 30 * time.Second
	// deadMirrorPause is how long a mirror that did not answer is asked last.
	deadMirrorPause = time.Minute
	// maxRecords is room for 100,000 tags and their digests.
	maxRecords = 200_000
	maxHosts   = 4096
)

// Answer is what a lookup found.
type Answer struct {
	// Platforms is "any" for wasm images and artifacts.
	Platforms platform.Set
	// Digest is that of the top document. It is empty if the image could not be read.
	Digest digest.Digest
	// Indexed tells an index, of which the runtime picks an entry, from a single manifest.
	Indexed bool
	// Checked is when the registry last confirmed the answer.
	Checked time.Time
	// Failure is why the last attempt failed. Beside a Digest, it means that an earlier answer stands.
	Failure Class
	// Moved means that the tag has moved to an image that could not be read.
	Moved bool
	// RetryAt is when the registry will be asked again after a failure.
	RetryAt time.Time
}

// Known reports whether Platforms holds.
func (a Answer) Known() bool { return a.Digest != "" }

// Client looks images up. It is safe for concurrent use.
type Client struct {
	offline      bool
	dockerConfig string
	providers    Keyring
	guard        *guard
	now          func() time.Time

	lookups, providerRuns *limiter
	flights               singleflight.Group
	records               *otter.Cache[key, *record]
	pauses                *otter.Cache[key, *retryAfterError] // By host and credential, as quotas are.
	deadMirrors           *otter.Cache[string, time.Time]
	sets                  *otter.Cache[string, platform.Set] // Most images share a few sets.
}

// New reads the files that a valid Config names. It calls no registry.
func New(cfg Config) (*Client, error) {
	registerMetrics()
	c := &Client{
		offline: cfg.Offline, now: time.Now,
		lookups: newLimiter(lookupsPerHost), providerRuns: newLimiter(providersPerHost),
		records:     otter.Must(&otter.Options[key, *record]{MaximumSize: maxRecords}),
		pauses:      otter.Must(&otter.Options[key, *retryAfterError]{MaximumSize: maxHosts}),
		deadMirrors: otter.Must(&otter.Options[string, time.Time]{MaximumSize: maxHosts}),
		sets:        otter.Must(&otter.Options[string, platform.Set]{MaximumSize: maxHosts}),
	}
	if cfg.Offline {
		return c, nil
	}
	var err error
	if c.guard, err = newGuard(&cfg); err != nil {
		return nil, err
	}
	if c.dockerConfig = cfg.DockerConfigFile; c.dockerConfig != "" {
		if _, err := readDockerConfig(c.dockerConfig); err != nil {
			return nil, err
		}
	}
	if cfg.CredentialProviders != nil {
		if c.providers, err = providerKeyring(*cfg.CredentialProviders); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// Query is an image with the places and credentials to try for it.
type Query struct {
	client  *Client
	sources []source
	refusal Class
}

// source is the image on its registry or on one mirror.
type source struct {
	ref         Reference
	mirrorOf    string
	credentials []credential
}

// Query matches credentials to an image: those of the pull secrets, then the Docker config's, then
// the providers'. It may run a provider program, but calls no registry.
func (c *Client) Query(ctx context.Context, ref Reference, pullSecrets []Keyring) *Query {
	host := canonicalHost(ref.host)
	switch {
	case c.offline:
		return &Query{refusal: Offline}
	case !c.guard.allows(host):
		return &Query{refusal: NotAllowed}
	}
	var live, dead []source
	for _, mirror := range c.guard.listed[host].mirrors {
		s := source{ref: ref.onMirror(mirror), mirrorOf: host}
		if until, _ := c.deadMirrors.GetIfPresent(s.ref.host); c.now().Before(until) {
			dead = append(dead, s)
		} else {
			live = append(live, s)
		}
	}
	q := &Query{client: c, sources: slices.Concat(live, []source{{ref: ref}}, dead)}
	keyrings := slices.Concat(pullSecrets, []Keyring{c.ownKeyring(ctx), c.providers})
	for i := range q.sources {
		s := &q.sources[i]
		match := func() { s.credentials = credentialsFor(s.ref, credentialprovider.UnionDockerKeyring(keyrings)) }
		if c.providers == nil {
			match()
		} else {
			c.providerRuns.run(ctx, canonicalHost(s.ref.host), match)
		}
	}
	return q
}

// ownKeyring reads the Docker config each time, because a mounted secret changes in place.
func (c *Client) ownKeyring(ctx context.Context) Keyring {
	if c.dockerConfig == "" {
		return nil
	}
	keyring, err := readDockerConfig(c.dockerConfig)
	if err != nil {
		klog.FromContext(ctx).Error(err, "Going on without the Docker config")
	}
	return keyring
}

// Remembered gives the last good answer, however old, without calling a registry.
func (q *Query) Remembered() Answer {
	var newest Answer
	for _, s := range q.sources {
		for _, with := range s.credentials {
			r, ok := q.client.records.GetIfPresent(keyOf(s.ref, s.ref.identifier(), with))
			if ok && r.Known() && r.Checked.After(newest.Checked) {
				newest = r.Answer
			}
		}
	}
	return newest
}

// Lookup gives the first good answer, from the cache if that is younger than maxAge. While the
// registry is down, the last good answer stands.
func (q *Query) Lookup(ctx context.Context, maxAge time.Duration) Answer {
	failed := Answer{Failure: q.refusal}
	moved := false
	for _, s := range q.sources {
		answer := q.client.lookupAt(ctx, s, maxAge)
		if answer.Failure == "" {
			return answer
		}
		moved = moved || answer.Moved
		// The registry's own word counts most, but in an air gap only a mirror has one.
		if failed.Failure == "" || s.mirrorOf == "" && answer.Failure != Unreachable && answer.Failure != Timeout {
			failed = answer
		}
	}
	if failed.Moved = moved; moved {
		return failed
	}
	standing := q.Remembered()
	standing.Failure, standing.RetryAt = failed.Failure, failed.RetryAt
	return standing
}

// lookupAt tries each credential in turn, as long as another one could help.
func (c *Client) lookupAt(ctx context.Context, at source, maxAge time.Duration) Answer {
	failed := Answer{Failure: Timeout} // Stands only if the context ended before credentials were matched.
	for i, with := range at.credentials {
		answer := c.lookupWith(ctx, at, with, maxAge)
		// Registries refuse a bad login in many ways, so only a host that is not there ends the round.
		if answer.Failure == "" || answer.Moved || answer.Failure == Unreachable || answer.Failure == Timeout {
			return answer
		}
		// A credential that got further than a denial has more to tell.
		if i == 0 || failed.Failure == Denied {
			failed = answer
		}
	}
	return failed
}
