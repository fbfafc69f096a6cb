package registry

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"
	"golang.org/x/sync/semaphore"
)

// acceptedTypes must name the OCI types: without them some registries answer 404, or with schema 1.
var acceptedTypes = strings.Join([]string{
	string(types.OCIImageIndex), string(types.DockerManifestList),
	string(types.OCIManifestSchema1), string(types.DockerManifestSchema2), "*/*",
}, ", ")

// repository reads documents from one repository with one credential. The library's own fetcher
// is not used because it reads up to 100 MiB and guesses the platform of unlabelled entries.
type repository struct {
	client *http.Client
	base   url.URL
}

// openRepository does the Basic or Bearer handshake.
func openRepository(ctx context.Context, base http.RoundTripper, at source, with credential) (*repository, error) {
	host := at.ref.host
	if canonicalHost(host) == dockerHub {
		host = "registry-1.docker.io"
	}
	registry, err := name.NewRegistry(host)
	if err != nil {
		return nil, InvalidReference
	}
	auth := authn.Anonymous
	if with != anonymous {
		auth = &authn.Basic{Username: with.username, Password: with.password}
	}
	scopes := []string{"repository:" + at.ref.path + ":pull"}
	authorized, err := transport.NewWithContext(ctx, registry, auth, transport.NewUserAgent(base, "berth"), scopes)
	if err != nil {
		return nil, err
	}
	r := &repository{
		client: &http.Client{Transport: authorized, CheckRedirect: dropCredentials},
		base:   url.URL{Scheme: "https", Host: host, Path: "/v2/" + at.ref.path},
	}
	if at.mirrorOf != "" {
		r.base.RawQuery = url.Values{"ns": {at.mirrorOf}}.Encode() // As containerd tells its mirrors.
	}
	return r, nil
}

// dropCredentials stops net/http from passing a credential on to a subdomain or another port.
// The transport sets it again for the registry itself.
func dropCredentials(req *http.Request, _ []*http.Request) error {
	req.Header.Del("Authorization")
	return nil
}

// head gives the digest that a tag points to, or "" if the registry does not tell.
func (r *repository) head(ctx context.Context, tag string) (digest.Digest, error) {
	resp, err := r.do(ctx, http.MethodHead, "manifests", tag)
	if err != nil {
		return "", err
	}
	_ = resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK:
		if d := digest.Digest(resp.Header.Get("Docker-Content-Digest")); d.Validate() == nil {
			return d, nil
		}
		return "", nil
	case http.StatusMethodNotAllowed, http.StatusNotImplemented, http.StatusBadRequest:
		return "", nil
	default:
		return "", classOfStatus(resp.StatusCode)
	}
}

func (r *repository) manifest(ctx context.Context, identifier string) ([]byte, error) {
	return r.get(ctx, "manifests", identifier)
}

func (r *repository) blob(ctx context.Context, identifier string) ([]byte, error) {
	return r.get(ctx, "blobs", identifier)
}

// get reads a document and, if it was asked for by digest, verifies it.
func (r *repository) get(ctx context.Context, kind, identifier string) ([]byte, error) {
	resp, err := r.do(ctx, http.MethodGet, kind, identifier)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return nil, classOfStatus(resp.StatusCode)
	}
	body, err := readBody(ctx, resp.Body)
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, TooLarge
	} else if err != nil {
		return nil, classOfNetworkError(err)
	}
	if want, err := digest.Parse(identifier); err == nil && want.Algorithm().FromBytes(body) != want {
		return nil, Malformed
	}
	return body, nil
}

// usualDocumentSize is several times that of a large real index or config.
const usualDocumentSize = 256 << 10

// largeReads bounds the memory that unusual documents take at once, however many hosts serve them.
var largeReads = semaphore.NewWeighted(4)

func readBody(ctx context.Context, body io.Reader) ([]byte, error) {
	start, err := io.ReadAll(io.LimitReader(body, usualDocumentSize))
	if err != nil || len(start) < usualDocumentSize {
		return start, err
	}
	if err := largeReads.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer largeReads.Release(1)
	return io.ReadAll(io.MultiReader(bytes.NewReader(start), body))
}

func (r *repository) do(ctx context.Context, method, kind, identifier string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, r.base.JoinPath(kind, identifier).String(), nil)
	if err != nil {
		return nil, InvalidReference
	}
	req.Header.Set("Accept", acceptedTypes)
	return r.client.Do(req)
}
