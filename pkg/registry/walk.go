package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"

	"github.com/berth-scheduler/berth/pkg/platform"
)

// Limits on one image. Real ones have two levels, and a few dozen entries of which none needs a read.
const (
	maxDepth     = 4
	maxEntries   = 1024
	maxChildren  = 32
	maxPlatforms = 64
)

// documents gives the documents of one repository by digest.
type documents interface {
	manifest(ctx context.Context, identifier string) ([]byte, error)
	blob(ctx context.Context, identifier string) ([]byte, error)
}

// manifest holds what matters of an index, a manifest or a schema 1 manifest. They are told apart by
// their fields, since the media type is optional.
type manifest struct {
	SchemaVersion int    `json:"schemaVersion"`
	ArtifactType  string `json:"artifactType"`
	// Manifests is an array, which the decoder never grows: 4 MiB of "{}," would take 100 MiB as a slice.
	Manifests    *[maxEntries + 1]*entry `json:"manifests"`
	Config       *entry                  `json:"config"`
	Architecture string                  `json:"architecture"`
}

// entry refers to another document.
type entry struct {
	MediaType    types.MediaType `json:"mediaType"`
	ArtifactType string          `json:"artifactType"`
	Digest       digest.Digest   `json:"digest"`
	Platform     *declaration    `json:"platform"`
	Annotations  struct {
		ReferenceType string `json:"vnd.docker.reference.type"`
	} `json:"annotations"`
}

// declaration is a platform as an index entry or a config has it.
type declaration struct {
	OS           string `json:"os"`
	OSVersion    string `json:"os.version"`
	Architecture string `json:"architecture"`
	Variant      string `json:"variant"`
}

// walk gathers the platforms of one image.
type walk struct {
	documents documents
	children  int
	found     []platform.Platform
	native    bool  // Something was built for a CPU, even if no node pulls it.
	gap       Class // Why a part of the image says nothing.
}

// platformsOf reads the platforms of the image whose top document is root, and whether that is an index.
func platformsOf(ctx context.Context, from documents, root []byte) (set platform.Set, indexed bool, err error) {
	top, err := parseManifest(root)
	if err != nil {
		return platform.Set{}, false, err
	}
	w := walk{documents: from}
	if err := w.visit(ctx, top, 1); err != nil {
		return platform.Set{}, false, err
	}
	switch {
	case len(w.found) == 0 && w.gap != "":
		return platform.Set{}, false, w.gap
	case !w.native:
		return platform.Set{}, false, nil // Wasm or an artifact.
	default:
		return platform.NewSet(w.found...), top.Manifests != nil, nil
	}
}

func parseManifest(body []byte) (*manifest, error) {
	var m manifest
	if json.Unmarshal(body, &m) != nil {
		return nil, Malformed
	}
	return &m, nil
}

func (w *walk) visit(ctx context.Context, m *manifest, depth int) error {
	switch {
	case m.SchemaVersion == 1:
		return w.add(declaration{Architecture: m.Architecture}, false)
	case m.SchemaVersion != 2:
		return Malformed
	case m.Manifests != nil:
		return w.visitIndex(ctx, m, depth)
	case m.Config != nil:
		return w.visitConfig(ctx, m.Config)
	default:
		return Malformed
	}
}

func (w *walk) visitIndex(ctx context.Context, index *manifest, depth int) error {
	if index.Manifests[maxEntries] != nil {
		return TooLarge
	}
	if index.Manifests[0] == nil && index.ArtifactType == "" {
		w.gap = NoPlatform
	}
	for _, e := range index.Manifests {
		var err error
		switch {
		case e == nil, e.Annotations.ReferenceType != "": // The second is an attestation.
		case e.Platform != nil && e.Platform.Architecture != "":
			err = w.add(*e.Platform, true)
		case index.ArtifactType == "" && (e.ArtifactType == "" || isImageConfig(types.MediaType(e.ArtifactType))):
			err = w.visitChild(ctx, e.Digest, depth+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// visitChild reads an entry that has no platform. A child that is gone leaves the others valid,
// as in a copy of only some platforms.
func (w *walk) visitChild(ctx context.Context, child digest.Digest, depth int) error {
	if w.children++; w.children > maxChildren || depth > maxDepth {
		return TooLarge
	}
	if child.Validate() != nil {
		return Malformed
	}
	body, err := w.documents.manifest(ctx, child.String())
	if errors.Is(err, NotFound) {
		w.gap = NotFound
		return nil
	} else if err != nil {
		return err
	}
	m, err := parseManifest(body)
	if err != nil {
		return err
	}
	return w.visit(ctx, m, depth)
}

func (w *walk) visitConfig(ctx context.Context, config *entry) error {
	if !isImageConfig(config.MediaType) {
		return nil
	}
	if config.Digest.Validate() != nil {
		return Malformed
	}
	body, err := w.documents.blob(ctx, config.Digest.String())
	if err != nil {
		return err
	}
	var declared declaration
	if json.Unmarshal(body, &declared) != nil {
		return Malformed
	}
	return w.add(declared, false)
}

func isImageConfig(mediaType types.MediaType) bool {
	return mediaType.IsConfig() || mediaType == "application/octet-stream" || mediaType == ""
}

// add records a declared platform. A label is one in an index, which the runtime matches before it pulls.
func (w *walk) add(declared declaration, label bool) error {
	os, arch := strings.ToLower(cmp.Or(declared.OS, "linux")), strings.ToLower(declared.Architecture)
	switch {
	case arch == "":
		w.gap = NoPlatform
		return nil
	case os == "unknown", arch == "unknown", strings.HasPrefix(arch, "wasm"):
		return nil
	}
	w.native = true
	p, ok := platform.New(os, arch, declared.Variant, declared.OSVersion)
	// No runtime picks an entry above the base level of these two, such as amd64/v3.
	passedOver := label && p.Variant != "" && (p.Arch == "amd64" || p.Arch == "arm64")
	if ok && !passedOver && !slices.Contains(w.found, p) {
		w.found = append(w.found, p)
	}
	if len(w.found) > maxPlatforms {
		return TooLarge
	}
	return nil
}
