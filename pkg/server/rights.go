package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/kubernetes"
	componentconfig "k8s.io/component-base/config"
	podgroups "sigs.k8s.io/scheduler-plugins/apis/scheduling"
)

const grantAdvice = "bind the roles system:kube-scheduler and system:volume-scheduler and Berth's own, as the chart does"

type right = authorizationv1.ResourceAttributes

// schedulerRights are the writes of any scheduler. Its reads depend on the version and the
// profile, and are left to the watchdog.
func schedulerRights(election componentconfig.LeaderElectionConfiguration) []right {
	rights := []right{
		{Verb: "create", Resource: "pods", Subresource: "binding"},
		{Verb: "patch", Resource: "pods", Subresource: "status"},
		{Verb: "get", Resource: "pods"},
		{Verb: "delete", Resource: "pods"},
		{Verb: "create", Group: "events.k8s.io", Resource: "events"},
	}
	if !election.LeaderElect {
		return rights
	}
	lease := func(verb, name string) right {
		return right{Verb: verb, Group: "coordination.k8s.io", Resource: "leases", Namespace: election.ResourceNamespace, Name: name}
	}
	return append(rights, lease("create", ""), lease("get", election.ResourceName), lease("update", election.ResourceName))
}

// checkRights names every right that is missing.
func checkRights(ctx context.Context, client kubernetes.Interface, rights []right) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var missing []string
	for _, r := range rights {
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &r}}
		review, err := client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		if err != nil {
			return fmt.Errorf("checking the right to %s: %w", describe(r), err)
		}
		if !review.Status.Allowed {
			missing = append(missing, describe(r))
		}
	}
	return missingRights(missing...)
}

func missingRights(missing ...string) error {
	if len(missing) == 0 {
		return nil
	}
	return fmt.Errorf("missing the right to %s: %s", strings.Join(slices.Compact(missing), "; "), grantAdvice)
}

func describe(r right) string {
	text := r.Verb + " " + schema.GroupResource{Group: r.Group, Resource: r.Resource}.String()
	if r.Subresource != "" {
		text += "/" + r.Subresource
	}
	if r.Name != "" {
		text += " named " + r.Name
	}
	if r.Namespace != "" {
		text += " in namespace " + r.Namespace
	}
	return text
}

// watchdog ends start-up when an informer is refused. Upstream retries for ever, alive and unready.
// It watches the requests themselves, so it needs no list of what each version and profile reads.
type watchdog struct {
	failed chan error

	mutex sync.Mutex
	// watched resources have worked once. A later refusal, as from a restarting server, is retried.
	watched sets.Set[schema.GroupResource]
}

func newWatchdog() *watchdog {
	return &watchdog{failed: make(chan error, 1), watched: sets.New[schema.GroupResource]()}
}

var requestInfo = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

func (w *watchdog) observe(req *http.Request, status int) {
	if req.Method != http.MethodGet {
		return
	}
	info, err := requestInfo.NewRequestInfo(req)
	if err != nil || info.Verb != "list" && info.Verb != "watch" || info.Namespace != "" {
		return
	}
	resource := schema.GroupResource{Group: info.APIGroup, Resource: info.Resource}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	switch {
	case w.watched.Has(resource):
	case status == http.StatusOK && info.Verb == "watch":
		w.watched.Insert(resource)
	case status == http.StatusForbidden:
		w.fail(missingRights("list and watch " + resource.String()))
	case status == http.StatusNotFound && resource.Group == podgroups.GroupName:
		w.fail(errors.New("the Coscheduling plugin needs the CRD podgroups.scheduling.x-k8s.io: kubectl apply -f " +
			"https://raw.githubusercontent.com/kubernetes-sigs/scheduler-plugins/v0.36.8/config/crd/bases/scheduling.x-k8s.io_podgroups.yaml"))
	case status == http.StatusNotFound:
		w.fail(fmt.Errorf("the API server does not serve %s at %s: enable that API, or turn off the feature gate that needs it", resource, info.APIVersion))
	}
}

func (w *watchdog) fail(err error) {
	select {
	case w.failed <- err:
	default:
	}
}

func (w *watchdog) wrap(next http.RoundTripper) http.RoundTripper {
	return watchedTransport{next: next, watchdog: w}
}

type watchedTransport struct {
	next     http.RoundTripper
	watchdog *watchdog
}

func (t watchedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(req)
	if err == nil {
		t.watchdog.observe(req, response.StatusCode)
	}
	return response, err
}

// WrappedRoundTripper lets client-go close the connections underneath.
func (t watchedTransport) WrappedRoundTripper() http.RoundTripper { return t.next }
