package registry

import (
	_ "crypto/sha256" // The digest package accepts the algorithms that are linked in.
	_ "crypto/sha512"
	"strings"

	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"
)

// maxReferenceLength is above the longest valid name, tag and digest together.
const maxReferenceLength = 1024

// Reference is an image name, expanded as the kubelet does.
type Reference struct {
	host, path string
	tag        string
	digest     digest.Digest
}

// ParseReference expands an image name. It reports false for one that no kubelet would pull.
func ParseReference(image string) (Reference, bool) {
	if len(image) > maxReferenceLength {
		return Reference{}, false
	}
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return Reference{}, false
	}
	ref := Reference{host: reference.Domain(named), path: reference.Path(named)}
	if tagged, ok := reference.TagNameOnly(named).(reference.Tagged); ok {
		ref.tag = tagged.Tag()
	}
	if digested, ok := named.(reference.Digested); ok {
		ref.digest = digested.Digest()
	}
	return ref, true
}

// Repository is the full name without tag or digest, as in "docker.io/library/busybox".
func (r Reference) Repository() string { return r.host + "/" + r.path }

// String is the full name with its tag and digest.
func (r Reference) String() string {
	text := r.Repository()
	if r.tag != "" {
		text += ":" + r.tag
	}
	if r.digest != "" {
		text += "@" + r.digest.String()
	}
	return text
}

// identifier is what to ask the registry for. A digest beats a tag.
func (r Reference) identifier() string {
	if r.digest != "" {
		return r.digest.String()
	}
	return r.tag
}

// onMirror is the same image on a mirror, which is "host[/prefix]".
func (r Reference) onMirror(mirror string) Reference {
	r.host, r.path, _ = strings.Cut(mirror+"/"+r.path, "/")
	return r
}
