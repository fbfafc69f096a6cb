package main

import (
	"context"
	"strconv"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/berth-scheduler/berth/pkg/gate"
)

// featurePods is the size of the gang, and of the gated burst.
const featurePods = 1000

func (b *bench) runGate(ctx context.Context) {
	b.section("The gated path", "Berth alone, on Job pods of 50 shapes, without and with the gate `"+gate.Name+"`, which costs a patch for each pod.")
	b.compare(ctx, berth, jobs, "gated", func(t trial, i int, images []image) (*v1.Pod, []runtime.Object) {
		pod, others := t.pod(i, images)
		pod.Spec.SchedulingGates = []v1.PodSchedulingGate{{Name: gate.Name}}
		return pod, others
	})
}

func (b *bench) runGang(ctx context.Context) {
	b.section("A gang", "Berth with Coscheduling, on Job pods of one shape, alone and as one PodGroup that needs them all.")
	b.compare(ctx, gangs, oneShape, "gang", func(t trial, i int, images []image) (*v1.Pod, []runtime.Object) {
		pod, others := t.pod(i, images)
		pod.Labels[v1alpha1.PodGroupLabel] = "gang"
		if i == 0 {
			others = append(others, &v1alpha1.PodGroup{
				Namespace: namespace, Name: "gang",
				Spec: v1alpha1.PodGroupSpec{MinMember: int32(t.pods)},
			})
		}
		return pod, others
	})
}

// compare runs one scheduler on a workload's plain pods and on a variant of them.
func (b *bench) compare(ctx context.Context, c contender, w workload, name string, vary func(trial, int, []image) (*v1.Pod, []runtime.Object)) {
	b.header("Nodes", "Pods", "Plain, seconds", "Plain, pods/s", "Seconds", "Pods/s", "Time, beside plain")
	w.name, w.pods = "without-"+name, featurePods
	for _, nodes := range b.sizesFor(w, false) {
		plain := b.trial(w, nodes)
		variant := plain
		variant.name = name
		variant.pod = func(i int, images []image) (*v1.Pod, []runtime.Object) { return vary(plain, i, images) }
		runs, err := b.alternate(ctx, c, plain, variant)
		if err != nil {
			b.fail(variant, err)
			continue
		}
		without, with := figures(runs[0], seconds), figures(runs[1], seconds)
		b.row(strconv.Itoa(nodes), strconv.Itoa(plain.pods), without.String(), figures(runs[0], podsPerSecond).String(),
			with.String(), figures(runs[1], podsPerSecond).String(), with.over(without))
	}
}

// alternate gives each trial's runs, which are made in turn.
func (b *bench) alternate(ctx context.Context, c contender, trials ...trial) (_ [][]burst, err error) {
	scenes, runs := make([]scene, len(trials)), make([][]burst, len(trials))
	for i, t := range trials {
		if scenes[i], err = b.stage(ctx, t, false); err != nil {
			return nil, err
		}
	}
	for range b.repeats {
		for i, s := range scenes {
			run, err := b.runBurst(ctx, c, s)
			if err != nil {
				return nil, err
			}
			runs[i] = append(runs[i], run)
		}
	}
	return runs, nil
}
