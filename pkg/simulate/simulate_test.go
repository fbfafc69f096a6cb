package simulate

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth-scheduler/berth/test/fakeregistry"
)

const (
	rayJob = `{apiVersion: ray.io/v1, kind: RayJob, metadata: {name: ray}, spec: {rayClusterSpec: {headGroupSpec: {template: {spec:
		{nodeSelector: {kubernetes.io/arch: amd64}, containers: [{name: head, image: private, resources: {requests: {cpu: 2}}}]}}}}}}`
	claimTemplate = "volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: local, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}],"
	localVolume   = `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: local}, provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, spec: {storageClassName: local, accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, local: {path: /d},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [small]}]}]}}}}`
	oneDevice = `{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: s}, spec: {driver: gpu.example, nodeName: small, pool: {name: small, resourceSliceCount: 1}, devices: [{name: gpu0}]}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: own}, spec: {spec: {devices: {requests: [{name: r, exactly: {deviceClassName: gpu}}]}}}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: shared}, spec: {devices: {requests: [{name: r, exactly: {deviceClassName: gpu}}]}}}`
	nearDB           = "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: db}}}]}},"
	sameArchitecture = "annotations: {berth/same-architecture: 'true'},"
)

func TestPlacement(t *testing.T) {
	small, big, arm := node("small", 4, ""), node("big", 32, ""), node("arm", 64, "")
	urgentHead := strings.Replace(rayJob, "{nodeSelector", "{priority: 9, nodeSelector", 1)
	for name, test := range map[string]struct {
		documents []string
		want      string
		phrases   []string
	}{
		"the platform beats an emptier node": {[]string{small, arm, job("j", 3, "2", amd64Only, "")}, "j:-=1 j:small=2",
			[]string{"0/2 nodes are available: 1 Insufficient cpu, 1 node(s) were linux/arm64", "FIX add room on a node of linux/amd64"}},
		"a tolerated taint is for overflow": {[]string{small, node("gpu", 64, gpuTaint), job("j", 3, "2", anywhere, tolerant)}, "j:gpu=1 j:small=2", nil},
		"the taint is named": {[]string{node("gpu", 64, gpuTaint), pod("p", "1", anywhere, "schedulerName: other,")}, "p:-=1",
			[]string{"untolerated taint nvidia.com/gpu=present:NoSchedule", "FIX tolerate the taint nvidia.com/gpu"}},
		"bound pods stay and take room": {[]string{small, pod("old", "3", "", "nodeName: small,"), pod("new", "2", anywhere, "")}, "new:-=1 old:small=1",
			[]string{"Insufficient cpu", "FIX lower the pod's requests (cpu 2)"}},
		"pinning pods pack":   {[]string{node("a", 8, ""), node("b", 8, ""), pod("x", "1", "", "nodeName: b,"), job("j", 4, "1", protected, "")}, "j:b=4 x:b=1", nil},
		"replicas spread":     {[]string{node("a", 8, ""), node("b", 64, ""), app("Deployment", "web", 2, "1", protected, "", "")}, "web:a=1 web:b=1", nil},
		"priority goes first": {[]string{small, pod("low", "4", anywhere, ""), pod("high", "4", anywhere, "priority: 9,")}, "high:small=1 low:-=1", nil},
		"preemption spares protected pods": {[]string{
			small, pod("safe", "2", protected, "nodeName: small,"), pod("open", "2", "", "nodeName: small, priority: 5,"), job("j", 2, "2", anywhere, "priority: 9,"),
		}, "j:-=1 j:small=1 safe:small=1 open<j-0", []string{"blocked by protected pods: default/safe (karpenter.sh/do-not-disrupt)", "FIX wait for the protected pods"}},
		"a pod may wait for a later one": {[]string{small, pod("p", "1", anywhere, nearDB), app("Deployment", "db", 1, "1", anywhere, "", "")}, "db:small=1 p:small=1", nil},
		"a late preemptor displaces a new pod": {[]string{
			small, pod("p", "2", anywhere, "priority: 9,"+nearDB), app("Deployment", "db", 1, "1", anywhere, "priority: 9,", ""), pod("low", "3", anywhere, ""),
		}, "db:small=1 low:-=1 p:small=1", nil},
		"a nomination holds room": {[]string{
			small, pod("first", "4", anywhere, ""), strings.TrimSuffix(pod("named", "4", anywhere, ""), "}") + ", status: {nominatedNodeName: small}}",
		}, "first:-=1 named:small=1", nil},
		"only Berth's gate is lifted": {[]string{
			small, pod("own", "1", anywhere, "schedulingGates: [{name: berth/platform}],"), pod("kueue", "1", anywhere, "schedulingGates: [{name: kueue.x-k8s.io/admission}],"),
		}, "kueue:-=1 own:small=1", []string{"kueue.x-k8s.io/admission", "FIX have the controller"}},
		"an unreadable image waits":   {[]string{small, arm, pod("p", "1", "", "")}, "p:-=1", []string{`image "app"`, "berth/platforms", "images.rules"}},
		"a head proves its submitter": {[]string{small, arm, rayJob}, "ray:small=2", nil},
		"no head, no submitter":       {[]string{node("tiny", 1, ""), rayJob}, "ray:-=2", []string{"only once the head, ray-head, is running"}},
		"two submitters with no room": {[]string{node("n1", 4, ""), urgentHead,
			strings.Replace(urgentHead, "name: ray}", "name: ray2}", 1),
		}, "ray2:-=1 ray2:n1=1 ray:-=1 ray:n1=1", []string{"Insufficient cpu"}},
		"no nodes": {[]string{pod("p", "1", anywhere, "")}, "p:-=1", []string{"no nodes"}},
		"a missing claim": {[]string{small, pod("p", "1", anywhere, "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}],")}, "p:-=1",
			[]string{`persistentvolumeclaim "data" not found`, "FIX supply the claim"}},
		"new claims are provisioned": {[]string{small, app("StatefulSet", "db", 2, "1", anywhere, "", claimTemplate)}, "db:small=2", nil},
		"a local volume serves one":  {[]string{small, big, localVolume, app("StatefulSet", "db", 2, "1", anywhere, "", claimTemplate)}, "db:-=1 db:small=1", []string{"available persistent volumes"}},
		"a device serves one claim":  {[]string{small, big, oneDevice, job("j", 2, "1", anywhere, "resourceClaims: [{name: g, resourceClaimTemplateName: own}],")}, "j:-=1 j:small=1", []string{"cannot allocate"}},
		"pods share a claim":         {[]string{small, big, oneDevice, job("j", 2, "1", anywhere, "resourceClaims: [{name: g, resourceClaimName: shared}],")}, "j:small=2", nil},

		"a gang that fits": {[]string{small, gang("g", 4, 4, "1", "", "")}, "g:small=4", nil},
		"a gang that never fits starves no one": {[]string{small, gang("g", 5, 5, "1", "", ""), job("j", 4, "1", anywhere, "")}, "g:-=5 j:small=4",
			[]string{`PodGroup "g"`, "Insufficient cpu"}},
		"of two gangs, the first":     {[]string{node("n1", 10, ""), gang("z", 6, 6, "1", "", ""), gang("a", 6, 6, "1", "", "")}, "a:-=6 z:n1=6", []string{`PodGroup "a"`}},
		"of two gangs, the higher":    {[]string{node("n1", 10, ""), gang("a", 6, 6, "1", "", ""), gang("z", 6, 6, "1", "", "priority: 9,")}, "a:-=6 z:n1=6", nil},
		"a gang short of members":     {[]string{small, gang("g", 3, 2, "1", "", "")}, "g:-=2", []string{`PodGroup "g"`, "minMember"}},
		"members past quorum":         {[]string{small, gang("g", 2, 5, "1", "", "")}, "g:-=1 g:small=4", []string{"Insufficient cpu"}},
		"no preemption before quorum": {[]string{small, pod("old", "3", "", "nodeName: small,"), gang("g", 2, 2, "1", "", "priority: 9,")}, "g:-=2 old:small=1", nil},
		"one architecture for all": {[]string{node("amd", 20, ""), node("arm1", 12, ""), node("arm2", 12, ""), node("arm3", 12, ""), gang("g", 3, 3, "12", sameArchitecture, "")},
			"g:arm1=1 g:arm2=1 g:arm3=1", nil},
	} {
		t.Run(name, func(t *testing.T) {
			result := run(t, Options{}, test.documents...)
			if got := layout(result); got != test.want {
				t.Errorf("got %q, want %q; %s", got, test.want, complaint(result))
			}
			wantPhrases(t, complaint(result), test.phrases...)
		})
	}
}

func TestCompare(t *testing.T) {
	result := run(t, Options{Compare: true},
		node("amd", 8, ""), node("arm", 64, ""), node("gpu", 128, gpuTaint), node("leaving", 128, "taints: [{key: karpenter.sh/disrupted, effect: NoSchedule}],"),
		node("full", 2, ""), pod("safe", "2", protected, "nodeName: full,"), pod("urgent", "2", anywhere, "priority: 9, nodeSelector: {kubernetes.io/hostname: full},"),
		job("etl", 1, "2", amd64Only, ""), job("train", 2, "2", protected, tolerant), gang("g", 2, 2, "60", "", ""))
	wantBerth := Measures{Placed: 3, Pending: 3, PinnedNodes: 2, PinnedIdleCores: 2}
	wantStock := Measures{Placed: 5, Pending: 1, WrongArchitecture: 1, OnReserved: 1, OnDeparting: 1, Evicted: 1, ProtectedEvicted: 1, PartialGangs: 1, PinnedNodes: 2, PinnedIdleCores: 252}
	if diff := cmp.Diff([]Measures{wantBerth, wantStock}, []Measures{result.Berth, *result.Stock}); diff != "" {
		t.Errorf("Berth and stock (-want +got):\n%s\n%s", diff, layout(result))
	}
	if etl := result.Pods[2]; etl.Node != "amd" || *etl.StockNode != "arm" {
		t.Errorf("%s is on %s, and under stock on %s; want amd and arm", etl.Name, etl.Node, *etl.StockNode)
	}
}

func TestReplace(t *testing.T) {
	ready := func(pod string) string {
		return strings.TrimSuffix(pod, "}") + ", status: {conditions: [{type: Ready, status: 'True'}]}}"
	}
	ownedBy := func(version, kind, name string) string {
		return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: u, controller: true}],", version, kind, name)
	}
	// The image cannot be read, so only the pod's old place shows that it is for amd64.
	result := run(t, Options{Replace: true}, node("amd", 4, ""), node("arm", 64, ""), node("gpu", 4, gpuTaint),
		ready(pod("j-x", "4", ownedBy("batch/v1", "Job", "j"), "nodeName: gpu,"+tolerant)),
		pod("ds-x", "0", ownedBy("apps/v1", "DaemonSet", "ds"), "nodeName: gpu,"),
		pod("next", "4", amd64Only, tolerant))
	if got, want := layout(result), "ds:gpu=1 j:amd=1 next:gpu=1"; got != want {
		t.Errorf("got %q, want %q; %s", got, want, complaint(result))
	}
	if diff := cmp.Diff(Summary{Nodes: 3, Bound: 1, Placed: 2}, result.Summary); diff != "" || result.Pods[0].PreviousNode != "gpu" {
		t.Errorf("the previous node is %q; summary (-want +got):\n%s", result.Pods[0].PreviousNode, diff)
	}
}

func TestImagesComeFromTheRegistry(t *testing.T) {
	registry := fakeregistry.Start(fakeregistry.Options{Auth: fakeregistry.Basic, Username: "user", Password: "word"})
	defer registry.Close()
	image := registry.Push("app:1", "linux/arm64")
	secret := fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: login}, type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: %q}}", registry.DockerConfig())
	objects := read(t, node("amd", 64, ""), node("arm", 8, ""), secret,
		"{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, imagePullSecrets: [{name: login}]}",
		strings.Replace(job("j", 50, "100m", "", ""), "image: app", "image: '"+image+"'", 1))
	result, err := Simulate(t.Context(), objects, configured(t, fmt.Sprintf("images: {registries: [{host: %q, plainHTTP: true}]}", registry.Host()), ""))
	if err != nil {
		t.Fatal(err)
	}
	if got := layout(result); got != "j:arm=50" || registry.Counts().Manifests() > 4 {
		t.Errorf("got %q after %+v; %s", got, registry.Counts(), complaint(result))
	}
}

func TestSlowImagesAreWaitedForWhileOthersAnswer(t *testing.T) {
	t.Parallel()
	const deadline = 3 * time.Second
	registry := fakeregistry.Start(fakeregistry.Options{})
	defer registry.Close()
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "slow") {
			time.Sleep(deadline + patiencePoll)
		}
		registry.ServeHTTP(w, r)
	}))
	defer front.Close()
	host, documents := front.Listener.Addr().String(), []string{node("amd", 64, ""), node("arm", 8, "")}
	for _, name := range []string{"fast", "slow"} {
		registry.PushIndex(name+":1", "linux/arm64")
		documents = append(documents, strings.Replace(pod(name, "1", "", ""), "image: app", "image: '"+host+"/"+name+":1'", 1))
	}
	options := configured(t, fmt.Sprintf("images: {deadline: %s, registries: [{host: %q, plainHTTP: true}]}", deadline, host), "")
	result, err := Simulate(t.Context(), read(t, documents...), options)
	if err != nil {
		t.Fatal(err)
	}
	if got := layout(result); got != "fast:arm=1 slow:arm=1" {
		t.Errorf("got %q; %s", got, complaint(result))
	}
}

func TestSettingsForTheSchedulersContainerAreDropped(t *testing.T) {
	options := configured(t, "images: {dockerConfigFile: /absent/a, registries: [{host: r.example, caFile: /absent/b}], credentialProviders: {configFile: /absent/c, binDir: /absent}}",
		"extenders: [{urlPrefix: 'http://127.0.0.1:1', filterVerb: filter, managedResources: [{name: example.com/card, ignoredByScheduler: true}]}],")
	result := run(t, options, node("n1", 4, ""), pod("p", "1, example.com/card: 1", anywhere, ""), gang("g", 9, 1, "1", "", ""))
	if got, want := layout(result), "g:n1=1 p:n1=1"; got != want {
		t.Errorf("got %q, want %q; %s", got, want, complaint(result))
	}
	wantPhrases(t, strings.Join(result.Notes, " "), "dockerConfigFile", "caFile", "credentialProviders", "Extenders are not called", "Coscheduling is off")
}

// randomCluster is overfull, and has more nodes than the scheduler samples.
func randomCluster(seed uint64) (documents []string, cores map[string]int, requests map[string]int) {
	random := rand.New(rand.NewPCG(seed, 0))
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	cores, requests = map[string]int{}, map[string]int{}
	for i := range 120 {
		name := fmt.Sprint(pick("amd", "arm"), i)
		cores[name], requests["old"+name] = 4, 3
		documents = append(documents, node(name, 4, pick("", "", "", gpuTaint)), pod("old"+name, "3", pick("", protected), "nodeName: "+name+","))
	}
	for i := range 12 {
		name, cpu, pods := fmt.Sprint("w", i), 1+random.IntN(2), 2+random.IntN(25)
		meta, spec := pick(anywhere, amd64Only, protected), pick("", tolerant)+pick("", "priority: 5,", "priority: 9,")
		requests[name] = cpu
		documents = append(documents, pick(job(name, pods, fmt.Sprint(cpu), meta, spec), app("Deployment", name, pods, fmt.Sprint(cpu), meta, spec, ""),
			gang(name, pods, pods, fmt.Sprint(cpu), pick("", sameArchitecture), spec)))
	}
	return documents, cores, requests
}

func TestRandomClustersAreRepeatableAndSound(t *testing.T) {
	preempted := 0
	for seed := range uint64(4) {
		documents, cores, requests := randomCluster(seed)
		result := run(t, Options{Compare: true}, documents...)
		if diff := cmp.Diff(result, run(t, Options{Compare: true}, documents...)); diff != "" {
			t.Errorf("seed %d: two runs differ:\n%s", seed, diff)
		}
		for _, pod := range result.Pods {
			if cores[pod.Node] -= requests[pod.Workload.Name]; pod.Node != "" && cores[pod.Node] < 0 {
				t.Errorf("seed %d: node %s is overfull", seed, pod.Node)
			}
			if (pod.Node == "") != (pod.Reason != "" && pod.Fix != "") {
				t.Errorf("seed %d: a pod needs a node, or a reason and a fix: %+v", seed, pod)
			}
		}
		if m := result.Berth; m.WrongArchitecture+m.ProtectedEvicted+m.PartialGangs > 0 {
			t.Errorf("seed %d: Berth broke a rule: %+v", seed, m)
		}
		preempted += len(result.Preempted)
	}
	if preempted == 0 {
		t.Error("no pod was preempted, so that path went untested")
	}
}
