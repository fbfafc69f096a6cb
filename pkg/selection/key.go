package selection

import (
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
)

// classKey is equal for pods that every cached plugin treats alike. It leaves out names, labels,
// commands and the like, so that the pods of many Jobs share a class.
func (d *decision) classKey(spread *spreadSubject) string {
	var key strings.Builder
	add := func(part string) {
		key.WriteString(strconv.Itoa(len(part)))
		key.WriteByte(':')
		key.WriteString(part)
	}
	// Generated marshalling sorts maps, and has no failure for an in-memory PodSpec.
	spec, _ := schedulingSpec(&d.pod.Spec).Marshal()
	key.Grow(len(spec) + 128)
	add(string(spec))
	add(d.profile.ProfileName())
	add(d.ranking.Class())
	for _, f := range d.filters {
		if f.classifier != nil {
			add(f.name)
			add(f.classifier.Class(d.state))
		}
	}
	if spread != nil {
		add(spread.namespace)
		add(spread.selector.String())
	}
	return key.String()
}

func schedulingSpec(spec *v1.PodSpec) *v1.PodSpec {
	read := &v1.PodSpec{
		InitContainers: schedulingContainers(spec.InitContainers),
		Containers:     schedulingContainers(spec.Containers),
		Resources:      spec.Resources,
		Overhead:       spec.Overhead,
		NodeSelector:   spec.NodeSelector,
		Tolerations:    spec.Tolerations,
	}
	if spec.Affinity != nil {
		read.Affinity = &v1.Affinity{NodeAffinity: spec.Affinity.NodeAffinity}
	}
	for i := range spec.Volumes {
		if image := spec.Volumes[i].Image; image != nil {
			read.Volumes = append(read.Volumes, v1.Volume{VolumeSource: v1.VolumeSource{Image: image}})
		}
	}
	return read
}

func schedulingContainers(containers []v1.Container) []v1.Container {
	read := make([]v1.Container, len(containers))
	for i := range containers {
		c := &containers[i]
		read[i] = v1.Container{Image: c.Image, Resources: v1.ResourceRequirements{Requests: c.Resources.Requests}, RestartPolicy: c.RestartPolicy}
		if slices.ContainsFunc(c.Ports, func(p v1.ContainerPort) bool { return p.HostPort > 0 }) {
			read[i].Ports = c.Ports
		}
	}
	return read
}
