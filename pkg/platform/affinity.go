package platform

import (
	"slices"

	v1 "k8s.io/api/core/v1"
)

// windowsServerBuilds are the builds that Windows nodes have. Builds are excluded rather than
// required, because Linux nodes and an autoscaler's templates lack the label.
var windowsServerBuilds = []string{"10.0.17763", "10.0.20348", "10.0.25398", "10.0.26100"}

// Systems lists the set's operating systems in order.
func (s Set) Systems() []string {
	return s.distinct(func(p Platform) string { return p.OS })
}

// Architectures lists the set's architectures in order.
func (s Set) Architectures() []string {
	return s.distinct(func(p Platform) string { return p.Arch })
}

// OnSystem gives the members of one operating system.
func (s Set) OnSystem(os string) Set {
	if s.IsAny() {
		return s
	}
	return NewSet(slices.DeleteFunc(s.Members(), func(p Platform) bool { return p.OS != os })...)
}

// Requirements states the set as the expressions of one node-affinity term; none for "any" or an
// empty set. One term is exact unless the set's systems differ in their architectures; then it
// accepts every pairing, and a term for each of OnSystem is exact.
func (s Set) Requirements() []v1.NodeSelectorRequirement {
	if len(s.members) == 0 {
		return nil
	}
	requirements := []v1.NodeSelectorRequirement{
		{Key: v1.LabelOSStable, Operator: v1.NodeSelectorOpIn, Values: s.Systems()},
		{Key: v1.LabelArchStable, Operator: v1.NodeSelectorOpIn, Values: s.Architectures()},
	}
	if builds := s.incompatibleBuilds(); len(builds) > 0 {
		requirements = append(requirements, v1.NodeSelectorRequirement{Key: v1.LabelWindowsBuild, Operator: v1.NodeSelectorOpNotIn, Values: builds})
	}
	return requirements
}

func (s Set) incompatibleBuilds() []string {
	images := s.OnSystem(windows).members
	if len(images) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(windowsServerBuilds), func(build string) bool {
		return slices.ContainsFunc(images, func(p Platform) bool {
			return p.RunsOn(Platform{OS: windows, Arch: p.Arch, Build: build})
		})
	})
}

func (s Set) distinct(field func(Platform) string) []string {
	values := make([]string, len(s.members))
	for i, p := range s.members {
		values[i] = field(p)
	}
	slices.Sort(values)
	return slices.Compact(values)
}
