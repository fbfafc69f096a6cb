package resolve

import (
	"context"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/kubernetes"

	"github.com/berth-scheduler/berth/pkg/registry"
)

// Request is an image and the pull secrets to read it with.
type Request struct {
	Image       string
	Namespace   string
	PullSecrets []string
}

// Reader reads single images, by the rules or else from the registry. Unlike a Resolver, it blocks
// and knows nothing of pods and nodes.
type Reader struct {
	cfg Config
	settings
	registry *registry.Client
	secrets  *secretStore
}

// NewReader defaults and validates cfg and reads the files that it names. The client is used only
// for the pull secrets of a Request.
func NewReader(cfg Config, client kubernetes.Interface) (*Reader, error) {
	cfg.Default()
	compiled, errs := cfg.compile(field.NewPath("images"))
	if len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	registries, err := registry.New(cfg.Config)
	if err != nil {
		return nil, err
	}
	return &Reader{cfg: cfg, settings: compiled, registry: registries, secrets: newSecretStore(client)}, nil
}

// Read gives an image whose Source is SourceRule, SourceRegistry or SourceUnreadable.
func (r *Reader) Read(ctx context.Context, req Request) Image {
	if fixed := r.readLocally(req.Image, false); fixed != nil {
		return fixed.Image
	}
	return r.readRemotely(ctx, req, r.cfg.Recheck.Duration, nil).Image
}

// reading is the state of one image at one time. It is not changed once published.
type reading struct {
	Image
	indexed bool
	// checked is when the registry last confirmed the platforms, and finished when the last attempt ended.
	checked, finished time.Time
	// failure is set if that attempt failed, even where an earlier answer stands.
	failure *failure
}

type failure struct {
	// inconclusive is set if the failure says nothing about the image.
	inconclusive bool
	// since is when the first of a row of failures came, and retryAt when the registry may be asked again.
	since, retryAt time.Time
}

func unreadable(image string, class registry.Class) *reading {
	return &reading{Name: image, Source: SourceUnreadable, Failure: class, Problem: class.Error(), failure: &failure{}}
}

// readLocally gives nil if only a registry can tell.
func (r *Reader) readLocally(image string, neverPulled bool) *reading {
	if set, ok := matchRules(r.rules, image); ok {
		return &reading{Name: image, Platforms: set, Source: SourceRule}
	}
	switch _, valid := registry.ParseReference(image); {
	case !valid:
		return unreadable(image, registry.InvalidReference)
	case neverPulled:
		return unreadable(image, registry.NeverPulled)
	case r.cfg.Offline:
		return unreadable(image, registry.Offline)
	default:
		return nil
	}
}

// readRemotely looks a valid image up. If there is an older answer, remembered gets it before the
// registry is called.
func (r *Reader) readRemotely(ctx context.Context, req Request, maxAge time.Duration, remembered func(*reading)) *reading {
	ref, _ := registry.ParseReference(req.Image)
	secrets := r.secrets.get(ctx, req.Namespace, req.PullSecrets, ref)
	query := r.registry.Query(ctx, ref, secrets.keyrings)
	if old := query.Remembered(); old.Known() && remembered != nil {
		remembered(newReading(req.Image, old, secrets))
	}
	return newReading(req.Image, query.Lookup(ctx, maxAge), secrets)
}

func newReading(image string, answer registry.Answer, secrets pullSecrets) *reading {
	var failed *failure
	if answer.Failure != "" {
		failed = &failure{retryAt: answer.RetryAt, inconclusive: !answer.Known() && !answer.Moved && (answer.Failure.Transient() || secrets.unfetched)}
	}
	if answer.Known() {
		return &reading{
			Name: image, Platforms: answer.Platforms, Source: SourceRegistry, Digest: answer.Digest.String(),
			indexed: answer.Indexed, checked: answer.Checked, failure: failed,
		}
	}
	r := unreadable(image, answer.Failure)
	r.failure = failed
	// Some registries hide a private image behind a 404, and most give a login a higher quota.
	loginMayHelp := answer.Failure == registry.Denied || answer.Failure == registry.NotFound || answer.Failure == registry.RateLimited
	if loginMayHelp && len(secrets.problems) > 0 {
		r.Problem += " (" + strings.Join(secrets.problems[:min(len(secrets.problems), maxNamed)], "; ") + ")"
	}
	return r
}
