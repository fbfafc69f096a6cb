package placement

import (
	"time"

	fwk "k8s.io/kube-scheduler/framework"
)

// Load is how full a node is, and what holds it against an autoscaler.
type Load struct {
	// Pins counts the pinning pods.
	Pins int
	// Until is when Pins next falls by itself; zero if never.
	Until time.Time

	milliCPU, memory       int64
	maxMilliCPU, maxMemory int64
}

// LoadOf reads a node's pods.
func LoadOf(node fwk.NodeInfo, now time.Time) Load {
	requested, allocatable := node.GetRequested(), node.GetAllocatable()
	load := Load{
		milliCPU: requested.GetMilliCPU(), maxMilliCPU: allocatable.GetMilliCPU(),
		memory: requested.GetMemory(), maxMemory: allocatable.GetMemory(),
	}
	for _, pod := range node.GetPods() {
		if pin := Pin(pod.GetPod(), now); pin.Active() {
			load.Pins++
			load.Until = Earliest(load.Until, pin.Until)
		}
	}
	return load
}

// IdleCores is the CPU that no pod has requested.
func (l Load) IdleCores() float64 {
	return float64(max(0, l.maxMilliCPU-l.milliCPU)) / 1000
}

// fillWith is the share of the scarcer resource that is requested once that many such pods are there.
func (l Load) fillWith(p *Pod, pods int64) float64 {
	cpu := float64(l.milliCPU+pods*p.milliCPU) / float64(max(1, l.maxMilliCPU))
	memory := float64(l.memory+pods*p.memory) / float64(max(1, l.maxMemory))
	return max(cpu, memory)
}
