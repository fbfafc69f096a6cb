// Package resolve gives the platforms that a pod can run on, without ever waiting on the network.
// It applies the overrides, runs lookups in the background, infers what it safely can about images
// that cannot be read, and says which pods to try again when any of that changes.
package resolve

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/maypok86/otter/v2"
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-scheduler/berth/pkg/platform"
)

// maxMemos bounds each cache of computed values. Real clusters need a few dozen entries.
const maxMemos = 4096

// Resolver answers for the pods of one profile. It is safe for concurrent use.
type Resolver struct {
	*settings
	cfg     *Config
	table   *table
	cluster *cluster
	waker   *waker
	pods    cache.Indexer

	annotations   *otter.Cache[string, Result]
	intersections *otter.Cache[[2]string, platform.Set]
}

// New must be called before the informers start. It calls neither the API server nor a registry.
// The Resolver works until ctx ends.
func New(ctx context.Context, cfg Config, client kubernetes.Interface, factory informers.SharedInformerFactory) (*Resolver, error) {
	registerMetrics()
	reader, err := NewReader(cfg, client)
	if err != nil {
		return nil, err
	}
	pods := factory.Core().V1().Pods().Informer()
	if _, indexed := pods.GetIndexer().GetIndexers()[unboundIndex]; !indexed {
		if err := pods.AddIndexers(cache.Indexers{unboundIndex: unboundKeys}); err != nil {
			return nil, fmt.Errorf("indexing pods by image: %w", err)
		}
	}
	r := &Resolver{
		settings: &reader.settings, cfg: &reader.cfg, pods: pods.GetIndexer(), waker: newWaker(),
		annotations:   otter.Must(&otter.Options[string, Result]{MaximumSize: maxMemos}),
		intersections: otter.Must(&otter.Options[[2]string, platform.Set]{MaximumSize: maxMemos}),
	}
	r.table = newTable(ctx, reader, r.waker.keyChanged)
	r.cluster = newCluster(reader.declared, r.isExempt, r.waker.proofChanged)
	synced, err := r.cluster.watch(pods, factory.Core().V1().Nodes().Informer())
	if err != nil {
		return nil, err
	}
	go func() {
		if cache.WaitFor(ctx, "", synced...) {
			r.cluster.synced.Store(true)
			r.waker.everythingChanged()
		}
	}()
	go r.run(ctx)
	return r, nil
}

// Resolve never blocks and calls no subscriber, so it is safe under the scheduling queue's lock.
// It starts the lookups that the pod needs.
func (r *Resolver) Resolve(pod *v1.Pod) Result {
	return r.resolve(pod, r.table.use)
}

// Await is Resolve, but waits while the result is LookingUp. The deadline bounds that; the result is
// still LookingUp only if ctx ends first or the informers do not sync.
func (r *Resolver) Await(ctx context.Context, pod *v1.Pod) Result {
	ctx, cancel := context.WithTimeout(ctx, r.cfg.Deadline.Duration+syncAllowance)
	defer cancel()
	for {
		changed := r.waker.nextChange()
		result := r.Resolve(pod)
		if result.State != LookingUp {
			return result
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return r.Resolve(pod)
		}
	}
}

// syncAllowance is how long Await waits for the informers, beyond the deadline.
const syncAllowance = 30 * time.Second

// Subscribe registers a function that gets the unbound pods whose Result may have changed, of any
// scheduler. It is called on the Resolver's own goroutine, and must not change the slice.
func (r *Resolver) Subscribe(wake func(pods []*v1.Pod)) { r.waker.subscribe(wake) }

// Images tells what is known of each distinct image of a pod, for messages.
func (r *Resolver) Images(pod *v1.Pod) []Image {
	if result, source := r.override(pod); source != "" {
		return distinctImages(pod, func(c *v1.Container) Image {
			return Image{Name: c.Image, Platforms: result.Stated, Source: source}
		})
	}
	images := r.images(pod, r.table.use)
	if result := r.Resolve(pod); result.State == Known {
		r.infer(pod, result.Stated, images)
	}
	return images
}

// readFunc gives the current reading of a container's image.
type readFunc func(*v1.Pod, *v1.Container) *reading

func (r *Resolver) resolve(pod *v1.Pod, read readFunc) Result {
	if result, source := r.override(pod); source != "" {
		return result
	}
	var stated platform.Set
	var lookingUp, unread bool
	for c := range containers(pod) {
		current := read(pod, c)
		lookingUp = lookingUp || current.Source == SourceLookingUp
		unread = unread || current.Source == SourceUnreadable
		stated = r.intersect(stated, platformsFor(pod, c, current))
	}
	switch {
	case lookingUp, unread && !r.cluster.synced.Load():
		return Result{State: LookingUp, Platforms: noPlatform, Stated: stated}
	case stated.IsEmpty():
		return blocked(stated, conflictReason(r.images(pod, read)))
	case unread:
		return r.resolveUnread(pod, r.images(pod, read))
	default:
		return Result{Platforms: stated, Stated: stated}
	}
}

// override gives the result of a pod whose images do not count, or else no source.
func (r *Resolver) override(pod *v1.Pod) (result Result, source string) {
	if text, ok := pod.Annotations[Annotation]; ok {
		return r.parseAnnotation(text), SourceAnnotation
	}
	if r.isExempt(pod) {
		return Result{}, SourceRuntimeClass
	}
	return Result{}, ""
}

func (r *Resolver) isExempt(pod *v1.Pod) bool {
	class := pod.Spec.RuntimeClassName
	return class != nil && slices.Contains(r.cfg.ExemptRuntimeClasses, *class)
}

// maxAnnotationLength is room for every platform that there is.
const maxAnnotationLength = 1024

func (r *Resolver) parseAnnotation(text string) Result {
	if len(text) > maxAnnotationLength {
		return blocked(platform.Set{}, fmt.Sprintf("annotation %s is longer than %d bytes; shorten it", Annotation, maxAnnotationLength))
	}
	return memo(r.annotations, text, func() Result {
		set, err := platform.ParseSet(text)
		if err != nil {
			return blocked(platform.Set{}, fmt.Sprintf("annotation %s is invalid: %v; correct or remove it", Annotation, err))
		}
		return Result{Platforms: set, Stated: set}
	})
}

// intersect spares the hot path the allocations of two sets that differ.
func (r *Resolver) intersect(a, b platform.Set) platform.Set {
	if a.IsAny() || b.IsAny() || a.Equal(b) {
		return a.Intersect(b)
	}
	return memo(r.intersections, [2]string{a.String(), b.String()}, func() platform.Set { return a.Intersect(b) })
}

func memo[K comparable, V any](cache *otter.Cache[K, V], key K, compute func() V) V {
	value, ok := cache.GetIfPresent(key)
	if !ok {
		value = compute()
		cache.Set(key, value)
	}
	return value
}

// platformsFor frees a HostProcess container of the Windows build, unless an index makes the pull depend on it.
func platformsFor(pod *v1.Pod, c *v1.Container, current *reading) platform.Set {
	if !isHostProcess(pod, c) || current.Source != SourceRegistry || current.indexed || current.Platforms.IsAny() {
		return current.Platforms
	}
	members := current.Platforms.Members()
	for i := range members {
		members[i].Build = ""
	}
	return platform.NewSet(members...)
}

func (r *Resolver) images(pod *v1.Pod, read readFunc) []Image {
	return distinctImages(pod, func(c *v1.Container) Image {
		current := read(pod, c)
		image := current.Image
		image.Name, image.Platforms = c.Image, platformsFor(pod, c, current)
		return image
	})
}

func distinctImages(pod *v1.Pod, describe func(*v1.Container) Image) []Image {
	var images []Image
	for c := range containers(pod) {
		image := describe(c)
		if !slices.ContainsFunc(images, func(other Image) bool { return other.Name == image.Name && other.Source == image.Source }) {
			images = append(images, image)
		}
	}
	return images
}
