package fakeregistry

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Push stores an image without layers under a name such as "team/app:v1" and returns its reference.
// One platform gives a single manifest and several an index; a Windows build is written
// "windows/amd64:10.0.20348.1". Pushing a name again moves the tag.
//
// Pushes go straight to the store, past faults and authentication. They panic on malformed arguments.
func (r *Registry) Push(name string, platforms ...string) string {
	if len(platforms) != 1 {
		return r.PushIndex(name, platforms...)
	}
	r.PutManifest(name, r.image(name, platforms[0]))
	return r.Ref(name)
}

// PushIndex is like Push, but stores an index even for one platform.
func (r *Registry) PushIndex(name string, platforms ...string) string {
	index := v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex}
	for _, platform := range platforms {
		manifest := r.image(name, platform)
		r.PutManifest(repository(name), manifest)
		entry := describe(types.OCIManifestSchema1, manifest)
		entry.Platform = must(v1.ParsePlatform(platform))
		index.Manifests = append(index.Manifests, entry)
	}
	r.PutManifest(name, must(json.Marshal(index)))
	return r.Ref(name)
}

// PutManifest stores any bytes as a manifest and returns their digest. The name needs no tag,
// and what the manifest refers to need not exist.
func (r *Registry) PutManifest(name string, body []byte) string {
	repo, tag, tagged := strings.Cut(name, ":")
	if !tagged {
		tag = Digest(body)
	}
	r.put(http.MethodPut, "/v2/"+repo+"/manifests/"+tag, body)
	return Digest(body)
}

// PutBlob stores a blob in the repository of name and returns its digest.
func (r *Registry) PutBlob(name string, body []byte) string {
	r.put(http.MethodPost, "/v2/"+repository(name)+"/blobs/uploads/?digest="+Digest(body), body)
	return Digest(body)
}

// Digest is the SHA-256 digest of a document, as in "sha256:…".
func Digest(body []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(body)) }

// image stores the config of an image and returns its manifest.
func (r *Registry) image(name, platform string) []byte {
	p := must(v1.ParsePlatform(platform))
	config := must(json.Marshal(v1.ConfigFile{
		OS: p.OS, Architecture: p.Architecture, Variant: p.Variant, OSVersion: p.OSVersion,
		RootFS: v1.RootFS{Type: "layers"},
	}))
	r.PutBlob(name, config)
	return must(json.Marshal(v1.Manifest{
		SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Config: describe(types.OCIConfigJSON, config),
	}))
}

func (r *Registry) put(method, path string, body []byte) {
	req := httptest.NewRequest(method, path, bytes.NewReader(body))
	// Under an index's own media type, the store would insist on having the children.
	req.Header.Set("Content-Type", "application/json")
	answer := httptest.NewRecorder()
	r.store.ServeHTTP(answer, req)
	if answer.Code != http.StatusCreated {
		panic(fmt.Sprintf("fakeregistry: %s %s: %d %s", method, path, answer.Code, answer.Body))
	}
}

func describe(mediaType types.MediaType, body []byte) v1.Descriptor {
	return v1.Descriptor{MediaType: mediaType, Size: int64(len(body)), Digest: must(v1.NewHash(Digest(body)))}
}

func repository(name string) string {
	repo, _, _ := strings.Cut(name, ":")
	return repo
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(fmt.Sprintf("fakeregistry: %v", err))
	}
	return value
}
