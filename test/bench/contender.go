package main

import (
	"context"
	"fmt"
	"math/rand/v2"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// profileName is every contender's schedulerName, and the name of its lease.
const profileName = "bench"

// contender is a scheduler with a profile.
type contender string

const (
	stock contender = "stock"
	// batching is stock without default spreading, which keeps its
	// opportunistic batching from ever engaging.
	batching contender = "stock, batching"
	berth    contender = "Berth"
	// gangs is Berth with Coscheduling.
	gangs contender = "Berth, Coscheduling"
)

func (c contender) isStock() bool { return c == stock || c == batching }

// config gives the contender's configuration file. All have the same client
// rate, and none pays for contention profiling, which stock does by default.
func (b *bench) config(c contender) string {
	berthArgs := fmt.Sprintf("pluginConfig: [{name: Berth, args: {images: {registries: [{host: %q, plainHTTP: true}]}}}]", b.registry.Host())
	profile := map[contender]string{
		batching: "pluginConfig: [{name: PodTopologySpread, args: {defaultingType: List}}]",
		berth:    berthArgs,
		gangs:    berthArgs + "\n  plugins: {multiPoint: {enabled: [{name: Coscheduling}]}}",
	}[c]
	return fmt.Sprintf(`apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
enableContentionProfiling: false
leaderElection: {resourceNamespace: %s, resourceName: %s, retryPeriod: 200ms}
clientConnection: {qps: %d, burst: %d}
profiles:
- schedulerName: %s
  %s
`, namespace, profileName, b.qps, 2*b.qps, profileName, profile)
}

// churner adds a node at each step, and removes the one from ten steps before.
type churner struct {
	client kubernetes.Interface
	random *rand.Rand
	steps  int
}

func newChurner(client kubernetes.Interface, seed uint64) *churner {
	return &churner{client: client, random: rand.New(rand.NewPCG(seed, 1))}
}

func churnedNode(step int) string { return fmt.Sprintf("churn-%d", step) }

func (c *churner) step(ctx context.Context) (added string, err error) {
	c.steps++
	nodes := c.client.CoreV1().Nodes()
	if c.steps > 10 {
		if err := nodes.Delete(ctx, churnedNode(c.steps-10), metav1.DeleteOptions{}); err != nil {
			return "", err
		}
	}
	_, err = nodes.Create(ctx, newNode(churnedNode(c.steps), c.random, 0), metav1.CreateOptions{})
	return churnedNode(c.steps), err
}
