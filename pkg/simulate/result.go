package simulate

import (
	"github.com/berth-scheduler/berth/pkg/simulate/input"
	"github.com/berth-scheduler/berth/pkg/simulate/workload"
)

// APIVersion versions Result and Explanation. Within a version, fields are only added.
const APIVersion = "berth/v1"

// Result is the outcome of a simulation.
type Result struct {
	APIVersion string  `json:"apiVersion"`
	Kind       string  `json:"kind"`
	Summary    Summary `json:"summary"`
	// Pods lists every pod that is on a node or Pending at the end.
	Pods []Pod `json:"pods"`
	// Preempted lists the running pods that were evicted.
	Preempted []Eviction `json:"preempted,omitempty"`
	Gangs     []Gang     `json:"gangs,omitempty"`
	Berth     Measures   `json:"berth"`
	// Stock is set by Options.Compare.
	Stock *Measures `json:"stock,omitempty"`
	Inputs
}

// Inputs says what a result rests on.
type Inputs struct {
	Configuration string             `json:"configuration"`
	Missing       []workload.Missing `json:"missing,omitempty"`
	Skipped       map[string]int     `json:"skipped,omitempty"`
	Notes         []string           `json:"notes,omitempty"`
}

// Summary counts the nodes, and the pods by what became of them.
type Summary struct {
	Nodes     int `json:"nodes"`
	Bound     int `json:"bound"`
	Placed    int `json:"placed"`
	Pending   int `json:"pending"`
	Preempted int `json:"preempted"`
}

// Status is what became of a pod.
type Status string

// The values of Status.
const (
	// Bound pods were on their node already.
	Bound   Status = "Bound"
	Placed  Status = "Placed"
	Pending Status = "Pending"
)

// Pod is one pod's outcome.
type Pod struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Node is empty for a Pending pod, and Reason for any other.
	Node     string    `json:"node"`
	Reason   string    `json:"reason"`
	Fix      string    `json:"fix,omitempty"`
	Status   Status    `json:"status"`
	Workload input.Ref `json:"workload"`
	// PreviousNode is where a pod ran that was placed afresh.
	PreviousNode string `json:"previousNode,omitempty"`
	// StockNode is set by Options.Compare. It is empty if stock leaves the pod Pending or evicts it.
	StockNode *string `json:"stockNode,omitempty"`
}

// Eviction is a running pod that made way for another.
type Eviction struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	Node      string    `json:"node"`
	By        input.Ref `json:"by"`
}

// Gang is a PodGroup's outcome.
type Gang struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	MinMember int    `json:"minMember"`
	Members   int    `json:"members"`
	// Placed counts the members that have a node.
	Placed int `json:"placed"`
	// Architecture is set if the gang keeps to one, and has it.
	Architecture string `json:"architecture,omitempty"`
	// Reason says what holds the gang.
	Reason string `json:"reason,omitempty"`
}

// Measures judge one scheduler's outcome by Berth's rules. The counts of pods cover those that it placed.
type Measures struct {
	Placed            int     `json:"placed"`
	Pending           int     `json:"pending"`
	WrongArchitecture int     `json:"wrongArchitecture"`
	OnReserved        int     `json:"onReserved"`
	OnUnstable        int     `json:"onUnstable"`
	OnDeparting       int     `json:"onDeparting"`
	Evicted           int     `json:"evicted"`
	ProtectedEvicted  int     `json:"protectedEvicted"`
	PartialGangs      int     `json:"partialGangs"`
	PinnedNodes       int     `json:"pinnedNodes"`
	PinnedIdleCores   float64 `json:"pinnedIdleCores"`
}

// Explanation tells why one pod goes where it does, or nowhere.
type Explanation struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Pod
	// Observed is what the cluster says of a pod that it has not placed.
	Observed string `json:"observed,omitempty"`
	// SchedulerName is the pod's own, and Profile the one that judged it.
	SchedulerName string   `json:"schedulerName"`
	Profile       string   `json:"profile"`
	Priority      int32    `json:"priority"`
	Kinds         []string `json:"kinds,omitempty"`
	// Platforms is what nodes are filtered by. It is empty while that is not known.
	Platforms []string  `json:"platforms,omitempty"`
	Images    []Image   `json:"images,omitempty"`
	Gang      *Gang     `json:"gang,omitempty"`
	Refusals  []Refusal `json:"refusals,omitempty"`
	// Feasible counts the nodes that fit, and Candidates has the best of them.
	Feasible   int         `json:"feasible"`
	Candidates []Candidate `json:"candidates,omitempty"`
	// Preemption says why preemption does not help.
	Preemption string     `json:"preemption,omitempty"`
	Blockers   []Blocker  `json:"blockers,omitempty"`
	Preempts   []Eviction `json:"preempts,omitempty"`
	Inputs
}

// Image says what an image runs on, and how that is known.
type Image struct {
	Name      string   `json:"name"`
	Platforms []string `json:"platforms"`
	Source    string   `json:"source"`
	Problem   string   `json:"problem,omitempty"`
}

// Refusal is a group of nodes that one filter refused for one reason.
type Refusal struct {
	Plugin string `json:"plugin"`
	Reason string `json:"reason"`
	Fix    string `json:"fix"`
	Count  int    `json:"count"`
	// Nodes names the first few.
	Nodes []string `json:"nodes"`
}

// Candidate is a node that fits.
type Candidate struct {
	Node     string `json:"node"`
	Tier     int    `json:"tier"`
	TierName string `json:"tierName"`
	// Pinned is set if pods already hold the node against an autoscaler.
	Pinned    bool    `json:"pinned"`
	IdleCores float64 `json:"idleCores"`
	// Score is the sum of Scores, which are weighted and keyed by plugin.
	Score  int64            `json:"score"`
	Scores map[string]int64 `json:"scores"`
}

// Blocker is a protected pod that preemption would otherwise evict.
type Blocker struct {
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	Node       string `json:"node"`
	Protection string `json:"protection"`
}
