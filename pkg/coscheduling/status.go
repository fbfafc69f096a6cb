package coscheduling

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"
)

const (
	// reportDelay gathers the changes of many members into one write.
	reportDelay        = 500 * time.Millisecond
	longestReportRetry = 30 * time.Second
	reporters          = 4
)

// status is a PodGroup's status as a merge patch: a count that falls to zero must be written too.
type status struct {
	Phase             v1alpha1.PodGroupPhase `json:"phase"`
	OccupiedBy        string                 `json:"occupiedBy,omitempty"`
	Running           int                    `json:"running"`
	Succeeded         int                    `json:"succeeded"`
	Failed            int                    `json:"failed"`
	ScheduleStartTime metav1.Time            `json:"scheduleStartTime,omitzero"`
}

// report is the state of a gang's status. Comparing with what was last written, rather than with
// the PodGroup, avoids a contest with scheduler-plugins' controller where that runs too.
type report struct {
	written   status
	startedAt metav1.Time
	queued    bool
}

func newReport(group *v1alpha1.PodGroup) report {
	if group == nil {
		return report{}
	}
	s := group.Status
	return report{
		written:   status{s.Phase, s.OccupiedBy, int(s.Running), int(s.Succeeded), int(s.Failed), s.ScheduleStartTime},
		startedAt: s.ScheduleStartTime,
	}
}

func (r *report) begin(now time.Time) {
	if r.startedAt.IsZero() {
		r.startedAt = metav1.NewTime(now)
	}
}

// Run keeps PodGroups' status current until the context ends. Only the leader calls it; calls
// for further profiles return at once.
func (pl *Plugin) Run(ctx context.Context) {
	c := pl.gangs
	if !c.synced(ctx) || !c.startReports() {
		return
	}
	context.AfterFunc(ctx, c.reports.ShutDown)
	var running sync.WaitGroup
	for range reporters {
		running.Go(func() {
			for c.reportNext(ctx) {
			}
		})
	}
	running.Wait()
}

func (c *coordinator) startReports() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.reports != nil {
		return false
	}
	c.reports = workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[types.NamespacedName](reportDelay, longestReportRetry))
	for _, g := range c.gangs {
		c.reportSoon(g)
	}
	return true
}

func (c *coordinator) reportSoon(g *gang) {
	if c.reports != nil && g.group != nil && !g.report.queued {
		g.report.queued = true
		c.reports.AddAfter(g.name, reportDelay)
	}
}

func (c *coordinator) reportNext(ctx context.Context) bool {
	name, shutDown := c.reports.Get()
	if shutDown {
		return false
	}
	defer c.reports.Done(name)
	if err := c.writeStatus(ctx, name); err != nil && !apierrors.IsNotFound(err) && ctx.Err() == nil {
		utilruntime.HandleErrorWithContext(ctx, err, "Cannot write a PodGroup's status; retrying", "podGroup", name)
		c.reports.AddRateLimited(name)
	} else {
		c.reports.Forget(name)
	}
	return true
}

func (c *coordinator) writeStatus(ctx context.Context, name types.NamespacedName) error {
	group, next := c.statusToWrite(name)
	if group == nil {
		return nil
	}
	patch, err := json.Marshal(map[string]status{"status": next})
	if err != nil {
		return err
	}
	if _, err := c.client.SchedulingV1alpha1().PodGroups(name.Namespace).Patch(ctx, name.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status"); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if g := c.gangs[name]; g != nil && g.group != nil && g.group.UID == group.UID {
		g.report.written = next
	}
	return nil
}

// statusToWrite gives a nil PodGroup if its status is current, or is another scheduler's to keep.
func (c *coordinator) statusToWrite(name types.NamespacedName) (*v1alpha1.PodGroup, status) {
	c.mu.Lock()
	defer c.mu.Unlock()
	g := c.gangs[name]
	if g == nil || g.group == nil {
		return nil, status{}
	}
	g.report.queued = false
	unclaimed := len(g.members) == 0 && g.group.Status.Phase == ""
	if next := g.status(); next != g.report.written && (g.profile != nil || unclaimed) {
		return g.group, next
	}
	return nil, status{}
}

func (g *gang) status() status {
	last := g.report.written
	ended := last.Phase == v1alpha1.PodGroupFinished || last.Phase == v1alpha1.PodGroupFailed
	if ended && len(g.members) == 0 && g.succeeded+g.failed < last.Succeeded+last.Failed {
		return last // Clearing its pods away does not change how it ended.
	}
	next := status{g.phase(), last.OccupiedBy, g.running, g.succeeded, g.failed, g.report.startedAt}
	if owner := g.firstOwner(); owner != "" {
		next.OccupiedBy = g.name.Namespace + "/" + owner
	}
	return next
}

func (g *gang) phase() v1alpha1.PodGroupPhase {
	switch needed := g.minMember(); {
	case g.succeeded >= needed && len(g.members) == 0:
		return v1alpha1.PodGroupFinished
	case g.running > 0 && g.running+g.succeeded >= needed:
		return v1alpha1.PodGroupRunning
	case g.placed() > 0 && g.placed()+g.succeeded >= needed:
		return v1alpha1.PodGroupScheduling
	case g.failed > 0 && g.placed()+g.succeeded+g.failed >= needed:
		return v1alpha1.PodGroupFailed
	case g.placed() > 0:
		return v1alpha1.PodGroupUnknown
	default:
		return v1alpha1.PodGroupPending
	}
}

// firstOwner is the first by name of the members' controllers.
func (g *gang) firstOwner() string {
	var first string
	for _, m := range g.members {
		if ref := metav1.GetControllerOfNoCopy(m.pod); ref != nil && (first == "" || ref.Name < first) {
			first = ref.Name
		}
	}
	return first
}
