// Package placement decides what kind of pod a pod is, and what that means for a node: which nodes
// are refused, how the rest rank, and who may be preempted. All of it is a pure function of a pod,
// a node and the time.
package placement

import "k8s.io/apimachinery/pkg/labels"

// Rules holds the settings that placement depends on.
type Rules struct {
	// RequireUnreserved refuses reserved nodes, where otherwise they rank last.
	RequireUnreserved bool
	// IgnoredTaints are keys of taints that reserve nothing.
	IgnoredTaints []string
	// PreferredArchitectures is in order, best first.
	PreferredArchitectures []string
	// ProtectedPods are protected besides the built-in kinds.
	ProtectedPods []labels.Selector
}
