package gate

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/berth-scheduler/berth/pkg/resolve"
	"github.com/berth-scheduler/berth/test/harness"
)

func init() {
	// The default handlers pace themselves by the real clock, which a test's own clock upsets.
	utilruntime.ErrorHandlers = nil
}

func TestControllerRetriesAGuardedPatch(t *testing.T) {
	const patch = `{"metadata":{"resourceVersion":"7"},"spec":{"schedulingGates":[{"$patch":"delete","name":"berth/platform"}]}}`
	tests := map[string]struct {
		firstAnswer error
		want        []string
	}{
		"accepted":        {want: []string{patch}},
		"server is down":  {firstAnswer: apierrors.NewServiceUnavailable("down"), want: []string{patch, patch}},
		"pod has changed": {firstAnswer: apierrors.NewConflict(v1.Resource("pods"), "gated", errors.New("stale")), want: []string{patch}},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				gated := harness.Pod("gated", harness.In("ns"), harness.Gated)
				gated.ResourceVersion = "7"
				client := fake.NewSimpleClientset(gated, harness.Pod("free", harness.In("ns")))
				var got []string
				client.PrependReactor("patch", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
					got = append(got, string(action.(clienttesting.PatchAction).GetPatch()))
					return len(got) == 1 && tt.firstAnswer != nil, nil, tt.firstAnswer
				})
				runFor(t, client, time.Minute)
				if diff := cmp.Diff(tt.want, got); diff != "" {
					t.Errorf("patches (-want +got):\n%s", diff)
				}
			})
		})
	}
}

func runFor(t *testing.T, client *fake.Clientset, d time.Duration) {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	defer cancel()
	factory := informers.NewSharedInformerFactory(client, 0)
	controller, err := New(client, factory, func(*v1.Pod) *resolve.Resolver { return nil })
	if err != nil {
		t.Fatal(err)
	}
	factory.StartWithContext(ctx)
	controller.Run(ctx)
	factory.Shutdown()
}

func TestFreeGoesOnAfterAFailure(t *testing.T) {
	client := fake.NewSimpleClientset(harness.Pod("locked", harness.In("ns"), harness.Gated), harness.Pod("open", harness.In("ns"), harness.Gated))
	client.PrependReactor("patch", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
		return action.(clienttesting.PatchAction).GetName() == "locked", nil, errors.New("no right")
	})
	pods := []types.NamespacedName{{Namespace: "ns", Name: "locked"}, {Namespace: "ns", Name: "gone"}, {Namespace: "ns", Name: "open"}}
	if errs := Free(t.Context(), client, pods); errs[0] == nil || !strings.Contains(errs[0].Error(), "no right") || errs[1] != nil || errs[2] != nil {
		t.Errorf("errors are %v, want only the first pod's", errs)
	}
	left, err := List(t.Context(), client, "")
	if diff := cmp.Diff(pods[:1], left); diff != "" || err != nil {
		t.Errorf("still gated (-want +got):\n%s%v", diff, err)
	}
}
