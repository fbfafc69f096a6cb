package simulate

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/berth-scheduler/berth/pkg/registry"
	"github.com/berth-scheduler/berth/pkg/resolve"
)

const (
	// patience is how long late lookups are waited for after the last one came in.
	patience     = 3 * time.Second
	patiencePoll = 100 * time.Millisecond
)

// awaitImages looks up all images at once, so that no answer arrives in the middle of a run.
func (e *engine) awaitImages(ctx context.Context) {
	tasks := slices.DeleteFunc(slices.Clone(e.tasks), func(t *task) bool { return t.state == bound || t.profile.berth == nil })
	e.Progress("reading images")
	var asked []*task
	for _, t := range tasks {
		if t.profile.berth.Resolver().Resolve(t.pod).State == resolve.LookingUp {
			asked = append(asked, t)
		}
	}
	for _, t := range asked {
		t.profile.berth.Resolver().Await(ctx, t.pod)
	}
	awaitLate(ctx, asked)
	for _, t := range tasks {
		t.stated = t.profile.berth.Resolver().Resolve(t.pod).Stated
	}
}

// awaitLate waits on while registries keep answering: a whole cluster's images take longer than one pod's deadline.
func awaitLate(ctx context.Context, tasks []*task) {
	if !slices.ContainsFunc(tasks, hasImage(func(image resolve.Image) bool { return image.Source == resolve.SourceRegistry })) {
		return
	}
	isLate := hasImage(func(image resolve.Image) bool { return image.Failure == registry.Timeout })
	lastAnswer := time.Now()
	// The caller sees for itself if the context has ended.
	_ = wait.PollUntilContextCancel(ctx, patiencePoll, true, func(context.Context) (bool, error) {
		before := len(tasks)
		if tasks = slices.DeleteFunc(tasks, func(t *task) bool { return !isLate(t) }); len(tasks) < before {
			lastAnswer = time.Now()
		}
		return len(tasks) == 0 || time.Since(lastAnswer) > patience, nil
	})
}

func hasImage(matches func(resolve.Image) bool) func(*task) bool {
	return func(t *task) bool { return slices.ContainsFunc(t.profile.berth.Resolver().Images(t.pod), matches) }
}
