package workload

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/resource"

	"github.com/berth-scheduler/berth/pkg/simulate/input"
)

const (
	template = "template: {metadata: {labels: {app: x}}, spec: {containers: [{name: c, image: app}]}}"
	rayJob   = `{apiVersion: ray.io/v1, kind: RayJob, metadata: {name: r}, spec: {%s rayClusterSpec: {headGroupSpec: {` + template + `},
		workerGroupSpecs: [{groupName: g, replicas: 9, maxReplicas: 1, numOfHosts: 2, ` + template + `}]}}, status: {%s}}`
)

func object(apiVersion, kind, name, rest string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}, %s}", apiVersion, kind, name, rest)
}

func app(kind, name, spec string) string {
	return object("apps/v1", kind, name, "spec: {"+spec+template+"}")
}

func job(name, spec, status string) string {
	return object("batch/v1", "Job", name, "spec: {"+spec+template+"}, status: {"+status+"}")
}

func node(name, spec string) string {
	return object("v1", "Node", name, "spec: {"+spec+"}, status: {allocatable: {cpu: 4, pods: 10}}")
}

func pod(name, spec string) string {
	return object("v1", "Pod", name, "spec: {"+spec+"containers: [{name: c, image: app}]}")
}

// owned is a pod on node n1.
func owned(name, kind, owner, labels, phase string) string {
	meta := fmt.Sprintf("%s, labels: {%s}, ownerReferences: [{apiVersion: apps/v1, kind: %s, name: %s, uid: u, controller: true}]", name, labels, kind, owner)
	return object("v1", "Pod", meta, "spec: {nodeName: n1, containers: [{name: c, image: app}]}, status: {phase: "+phase+"}")
}

func build(t testing.TB, documents ...string) (*Cluster, error) {
	var set input.Set
	if err := set.Read("f", strings.NewReader(strings.Join(documents, "\n---\n")), ""); err != nil {
		return nil, err
	}
	return Build(t.Context(), &set)
}

func mustBuild(t *testing.T, documents ...string) *Cluster {
	t.Helper()
	cluster, err := build(t, documents...)
	if err != nil {
		t.Fatal(err)
	}
	return cluster
}

func TestExpansion(t *testing.T) {
	replica := owned("web-abc-x", "ReplicaSet", "web-abc", "pod-template-hash: abc", "Running")
	head := owned("r-1-head-x", "RayCluster", "r-1", "ray.io/node-type: head", "Running")
	for name, test := range map[string]struct {
		documents []string
		want      string
	}{
		"Deployment":                   {[]string{app("Deployment", "web", "replicas: 2, ")}, "Deployment web: web-0 web-1"},
		"Deployment with a replica":    {[]string{replica, app("Deployment", "web", "replicas: 2, ")}, "Deployment web: web-abc-x web-1"},
		"Deployment applied again":     {[]string{replica, app("Deployment", "web", ""), app("Deployment", "web", "")}, "Deployment web: web-abc-x"},
		"Deployment with a new image":  {[]string{replica, app("Deployment", "web", ""), strings.Replace(app("Deployment", "web", ""), "image: app", "image: new", 1)}, "Deployment web: web-0"},
		"Deployment's own ReplicaSet":  {[]string{app("Deployment", "web", ""), app("ReplicaSet", "web-abc, ownerReferences: [{kind: Deployment, name: web, controller: true}]", "")}, "Deployment web: web-0"},
		"lone ReplicaSet":              {[]string{app("ReplicaSet", "rs", "")}, "ReplicaSet rs: rs-0"},
		"ReplicationController":        {[]string{object("v1", "ReplicationController", "rc", "spec: {"+template+"}")}, "ReplicationController rc: rc-0"},
		"StatefulSet fills its gaps":   {[]string{owned("db-6", "StatefulSet", "db", "", "Running"), app("StatefulSet", "db", "replicas: 3, ordinals: {start: 5}, ")}, "StatefulSet db: db-6 db-5 db-7"},
		"DaemonSet":                    {[]string{node("a", "unschedulable: true"), node("b", "taints: [{key: k, effect: NoSchedule}]"), app("DaemonSet", "ds", "")}, "DaemonSet ds: ds-a"},
		"Job runs parallelism at once": {[]string{job("j", "parallelism: 2, completions: 2000000000, ", "")}, "Job j: j-0 j-1"},
		"Job nearly done":              {[]string{job("j", "parallelism: 5, completions: 9, ", "succeeded: 8")}, "Job j: j-0"},
		"Job retries a failed pod":     {[]string{owned("j-x", "Job", "j", "", "Failed"), job("j", "", "")}, "Job j: j-0"},
		"Job finished":                 {[]string{job("j", "", "conditions: [{type: Failed, status: 'True'}]")}, ""},
		"Job suspended":                {[]string{job("j", "suspend: true, ", "")}, ""},
		"one name, two kinds":          {[]string{job("x", "", ""), app("Deployment", "x", "")}, "Job x: x-0 Deployment x: x-0-2"},
		"CronJob":                      {[]string{object("batch/v1", "CronJob", "c", "spec: {jobTemplate: {spec: {parallelism: 2, "+template+"}}}")}, "CronJob c: c-0 c-1"},
		"CronJob under way": {[]string{
			object("batch/v1", "CronJob", "c", "spec: {jobTemplate: {spec: {"+template+"}}}, status: {active: [{name: c-1}]}"),
			job("c-1, ownerReferences: [{kind: CronJob, name: c, controller: true}]", "", ""),
		}, "CronJob c: c-1-0"},
		"RayJob":                 {[]string{fmt.Sprintf(rayJob, "", "")}, "RayJob r: r-head r-g-worker-0 r-g-worker-1 r-submitter"},
		"RayJob with no Job":     {[]string{fmt.Sprintf(rayJob, "submissionMode: SidecarMode,", "")}, "RayJob r: r-head r-g-worker-0 r-g-worker-1"},
		"RayJob under way":       {[]string{head, fmt.Sprintf(rayJob, "", "rayClusterName: r-1"), owned("r-x", "Job", "r", "", "Running")}, "RayJob r: r-1-head-x r-1-g-worker-0 r-1-g-worker-1 r-x"},
		"RayJob finished":        {[]string{fmt.Sprintf(rayJob, "", "jobDeploymentStatus: Complete")}, ""},
		"older pods queue first": {[]string{pod("new", ""), pod("b, creationTimestamp: '2026-02-01T00:00:00Z'", ""), pod("a, creationTimestamp: '2026-01-01T00:00:00Z'", "")}, "Pod a: a Pod b: b Pod new: new"},
	} {
		t.Run(name, func(t *testing.T) {
			var words []string
			var last input.Ref
			for _, pod := range mustBuild(t, test.documents...).Pods {
				if pod.Workload != last {
					words, last = append(words, pod.Workload.Kind, pod.Workload.Name+":"), pod.Workload
				}
				words = append(words, pod.Name)
			}
			if got := strings.Join(words, " "); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestAdmission(t *testing.T) {
	cluster := mustBuild(t,
		object("scheduling.k8s.io/v1", "PriorityClass", "usual", "value: 7, globalDefault: true"),
		object("scheduling.k8s.io/v1", "PriorityClass", "high", "value: 900, preemptionPolicy: Never"),
		object("node.k8s.io/v1", "RuntimeClass", "kata", "handler: kata, overhead: {podFixed: {cpu: 250m}}, scheduling: {nodeSelector: {vm: 'yes'}, tolerations: [{key: vm, operator: Exists}]}"),
		object("v1", "LimitRange", "limits", "spec: {limits: [{type: Container, defaultRequest: {cpu: 100m}}]}"),
		pod("plain", ""), pod("high", "priorityClassName: high, runtimeClassName: kata, "),
		pod("system", "priorityClassName: system-node-critical, "), pod("stated", "priority: 5, "))
	var got []string
	for _, pod := range cluster.Pods {
		requests := resource.PodRequests(pod.Pod, resource.PodResourcesOptions{})
		got = append(got, fmt.Sprint(pod.Name, " ", *pod.Spec.Priority, requests.Cpu(), pod.Spec.NodeSelector, len(pod.Spec.Tolerations)))
	}
	want := []string{"plain 7 100m map[] 2", "high 900 350m map[vm:yes] 3", "system 2000001000 100m map[] 2", "stated 5 100m map[] 2"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("name, priority, CPU, selector and tolerations (-want +got):\n%s", diff)
	}
	if policy := cluster.Pods[1].Spec.PreemptionPolicy; *policy != v1.PreemptNever {
		t.Errorf("the preemption policy is %s, want the class's", *policy)
	}
}

func TestMissing(t *testing.T) {
	cluster := mustBuild(t,
		pod("a", "priorityClassName: high, runtimeClassName: kata, volumes: [{name: v, persistentVolumeClaim: {claimName: data}}], "),
		pod("b, labels: {scheduling.x-k8s.io/pod-group: gang}", "priorityClassName: high, resourceClaims: [{name: gpu, resourceClaimTemplateName: one}], "),
		pod("c", "nodeName: gone, "),
		app("StatefulSet", "db", "volumeClaimTemplates: [{metadata: {name: d}, spec: {storageClassName: fast}}], "))
	var got []string
	for _, missing := range cluster.Missing {
		got = append(got, fmt.Sprint(missing.Ref, missing.NeededBy))
	}
	want := []string{
		"PriorityClass high [Pod default/a Pod default/b]", "RuntimeClass kata [Pod default/a]", "PersistentVolumeClaim default/data [Pod default/a]",
		"PodGroup default/gang [Pod default/b]", "ResourceClaimTemplate default/one [Pod default/b]", "Node gone [Pod default/c]", "StorageClass fast [StatefulSet default/db]",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestRefusals(t *testing.T) {
	const limit = "past the limit of 1000000 pods"
	for document, want := range map[string]string{
		app("Deployment", "web", "replicas: 2000000000, "):                                                               "f: document 1: Deployment default/web: this takes the input " + limit,
		job("a", "parallelism: 600000, ", "") + "\n---\n" + job("b", "parallelism: 600000, ", ""):                        "document 2: Job default/b: this takes the input " + limit,
		app("StatefulSet", "db", "replicas: 600000, volumeClaimTemplates: [{}, {}], "):                                   limit,
		strings.NewReplacer("9, maxReplicas: 1", "2000000000", "2,", "2000000000,").Replace(fmt.Sprintf(rayJob, "", "")): limit,
		app("Deployment", "web", "replicas: -1, "):                                                                       "must not be negative",
		object("batch/v1", "Job", "j", "spec: {}"):                                                                       "Job default/j: invalid pod: spec.containers: Required value",
		pod("p", "tolerations: [{key: k, operator: Is}], "):                                                              "spec.tolerations[0].operator: Unsupported value",
		strings.Replace(pod("p", ""), "app", "app, resources: {requests: {cpu: -1}}", 1):                                 "must be greater than or equal to 0",
		object("ray.io/v1", "RayJob", "r", "spec: {}"):                                                                   "needs spec.rayClusterSpec",
	} {
		if _, err := build(t, document); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", document, err, want)
		}
	}
}

// FuzzInput checks that any bytes give an error that names the file, or pods that a scheduler can tell apart.
func FuzzInput(f *testing.F) {
	for _, seed := range []string{
		fmt.Sprintf(rayJob, "", ""), job("j", "parallelism: 2, ", "succeeded: 1"), owned("db-0", "StatefulSet", "db", "a: b", "Running"),
		node("n1", "") + "\n---\n" + app("DaemonSet", "ds", ""), app("StatefulSet", "db", "volumeClaimTemplates: [{metadata: {name: d}}], "),
		object("v1", "List", "l", "items: ["+pod("p", "volumes: [{name: v, ephemeral: {volumeClaimTemplate: {}}}], ")+", "+app("Deployment", "p", "")+"]"),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		cluster, err := build(t, text)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "f") {
				t.Errorf("the error names no file: %v", err)
			}
			return
		}
		seen := map[string]bool{}
		for _, pod := range cluster.Pods {
			for _, key := range []string{"name " + pod.Namespace + "/" + pod.Name, "UID " + string(pod.UID)} {
				if seen[key] {
					t.Errorf("two pods have the %s", key)
				}
				seen[key] = true
			}
		}
	})
}
