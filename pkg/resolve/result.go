package resolve

import (
	"fmt"
	"strings"

	"github.com/berth-scheduler/berth/pkg/platform"
	"github.com/berth-scheduler/berth/pkg/registry"
)

// Annotation states a pod's platforms, as "linux/amd64,linux/arm64" or "any". It beats all else.
const Annotation = "berth/platforms"

// State says whether a pod can be scheduled.
type State int

// The states of a Result.
const (
	// Known means that Result.Platforms holds.
	Known State = iota
	// LookingUp means that a first lookup is running and its deadline has not passed.
	LookingUp
	// Blocked means that the pod must wait, for Result.Reason.
	Blocked
)

// String is the name of the constant.
func (s State) String() string { return [...]string{"Known", "LookingUp", "Blocked"}[s] }

// Result is where a pod can run.
type Result struct {
	State State
	// Platforms is what nodes are filtered by, inferences included. It is empty unless State is Known.
	Platforms platform.Set
	// Stated is only what the annotation, a rule or the registry said: "any" if they said nothing,
	// and empty if they contradict each other.
	Stated platform.Set
	// Reason names, for a Blocked pod, the image, the cause and the fix.
	Reason string
}

// The values of Image.Source.
const (
	SourceAnnotation   = "annotation"
	SourceRuntimeClass = "runtime class"
	SourceRule         = "rule"
	SourceRegistry     = "registry"
	SourceLookingUp    = "looking up"
	SourceUnreadable   = "unreadable"
	// The inferences about an unreadable image.
	SourceReadyPod     = "ready pod"
	SourceOnlyPlatform = "only platform"
	SourceAssumed      = "assumed"
)

// Image is what is known of one image.
type Image struct {
	// Name is the image as the pod has it.
	Name string
	// Platforms is "any" while nothing is known.
	Platforms platform.Set
	// Source is where Platforms came from: one of the Source constants.
	Source string
	// Digest is what the name pointed to, if the registry said.
	Digest string
	// Failure is why the image could not be read. An inference leaves it set.
	Failure registry.Class
	// Problem is the Failure in words, with the pull secrets that were of no use.
	Problem string
}

func blocked(stated platform.Set, reason string) Result {
	return Result{State: Blocked, Platforms: noPlatform, Stated: stated, Reason: reason}
}

var noPlatform = platform.NewSet()

const annotationFix = "annotate the pod with its platforms, as in " + Annotation + ": linux/amd64"

// maxNamed keeps a reason within the 1 KiB of an event.
const maxNamed = 3

func quote(image string) string { return fmt.Sprintf("%.200q", image) }

func unreadableReason(image *Image) string {
	return fmt.Sprintf("cannot read the platforms of image %s: %s; %s, or %s", quote(image.Name), image.Problem, image.Failure.Fix(), annotationFix)
}

// conflictReason explains images that share no platform.
func conflictReason(images []Image) string {
	var parts []string
	for _, image := range images {
		if image.Platforms.IsEmpty() {
			return fmt.Sprintf("image %s has no platform that a node would pull (runtimes pass over variants such as amd64/v3); rebuild it, or %s",
				quote(image.Name), annotationFix)
		}
		if !image.Platforms.IsAny() && len(parts) < maxNamed {
			parts = append(parts, fmt.Sprintf("%s is for %.100s", quote(image.Name), image.Platforms))
		}
	}
	return fmt.Sprintf("the pod's images share no platform: %s; use images with a platform in common, or %s", strings.Join(parts, ", "), annotationFix)
}
