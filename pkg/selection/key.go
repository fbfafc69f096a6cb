package selection

import (
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
)

// key joins parts so that no two lists of them read alike.
type key struct{ strings.Builder }

func (k *key) add(parts ...string) {
	for _, part := range parts {
		k.WriteString(strconv.Itoa(len(part)))
		k.WriteByte(':')
		k.WriteString(part)
	}
}

// addSpec relies on generated marshalling, which sorts maps and cannot fail for a PodSpec in memory.
func (k *key) addSpec(spec *v1.PodSpec) {
	data, _ := spec.Marshal()
	k.add(string(data))
}

// tieringKey is equal for pods for which the Policy ranks all nodes alike.
func (d *decision) tieringKey() string {
	read := &v1.PodSpec{NodeSelector: d.pod.Spec.NodeSelector, Tolerations: d.pod.Spec.Tolerations}
	if affinity := d.pod.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		read.Affinity = &v1.Affinity{NodeAffinity: affinity.NodeAffinity}
	}
	var k key
	k.addSpec(read)
	k.add(d.profile.ProfileName(), d.ranking.Class())
	return k.String()
}

// classKey is equal for pods that every cached plugin treats alike. It leaves out names, labels,
// commands and the like, so that the pods of many Jobs share a class.
func (d *decision) classKey(tieringKey string, spread *spreadSubject) string {
	var k key
	k.add(tieringKey)
	k.addSpec(demandsOf(&d.pod.Spec))
	for _, f := range d.cached.all {
		if f.classifier != nil {
			k.add(f.name, f.classifier.Class(d.state))
		}
	}
	if spread != nil {
		k.add(spread.namespace, spread.selector.String())
	}
	return k.String()
}

func demandsOf(spec *v1.PodSpec) *v1.PodSpec {
	read := &v1.PodSpec{
		InitContainers: schedulingContainers(spec.InitContainers),
		Containers:     schedulingContainers(spec.Containers),
		Resources:      spec.Resources,
		Overhead:       spec.Overhead,
	}
	for i := range spec.Volumes {
		if image := spec.Volumes[i].Image; image != nil {
			read.Volumes = append(read.Volumes, v1.Volume{Image: image})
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
