// Package platform models what an image is built for and what a node can run, and sets of those.
package platform

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/containerd/platforms"
	specs "github.com/opencontainers/image-spec/specs-go/v1"
	v1 "k8s.io/api/core/v1"
)

const windows = "windows"

var (
	systems       = []string{"linux", windows, "darwin", "freebsd"}
	architectures = []string{"amd64", "arm64", "arm", "386", "ppc64le", "s390x", "riscv64", "loong64", "mips64le", "ppc64", "mips", "mipsle", "mips64"}

	variantForm = regexp.MustCompile(`^(v\d{1,2}(\.\d)?)?$`)
	buildForm   = regexp.MustCompile(`^\d{1,3}\.\d{1,3}\.\d{1,5}`)
	typedForm   = regexp.MustCompile(`^(\w+)(?:\((\d+\.\d+\.[\d.]+)\))?/([\w-]+)(?:/([\w.]+))?$`)
)

// Platform is a normalised operating system and CPU. It is comparable.
type Platform struct {
	OS   string
	Arch string
	// Variant is only shown: nodes have no label to match it with.
	Variant string
	// Build is the Windows version as major.minor.build; empty matches every build.
	Build string
}

// New normalises an image's fields as container runtimes do. It reports false for what no node
// can be, such as wasm or an attestation's "unknown", so its result is safe to show.
func New(os, arch, variant, osVersion string) (Platform, bool) {
	if os == "" {
		return Platform{}, false // Normalize would fill in this machine's.
	}
	n := platforms.Normalize(specs.Platform{OS: os, Architecture: arch, Variant: variant})
	if !slices.Contains(systems, n.OS) || !slices.Contains(architectures, n.Architecture) || !variantForm.MatchString(n.Variant) {
		return Platform{}, false
	}
	p := Platform{OS: n.OS, Arch: n.Architecture, Variant: n.Variant}
	if p.OS == windows {
		p.Build = buildForm.FindString(osVersion)
	}
	return p, true
}

// Parse reads a platform as users type it: linux/amd64, linux/arm/v7 or windows(10.0.20348)/amd64.
func Parse(text string) (Platform, error) {
	parts := typedForm.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return Platform{}, fmt.Errorf("%.60q is not os/architecture, such as linux/amd64", text)
	}
	p, ok := New(parts[1], parts[3], parts[4], parts[2])
	if !ok {
		return Platform{}, fmt.Errorf("%.60q is not a known platform, such as linux/amd64 or linux/arm64", text)
	}
	return p, nil
}

// ArchitectureNames lists the architectures that Berth knows, as nodes label them.
func ArchitectureNames() []string {
	return slices.Clone(architectures)
}

// OfNode gives a node's platform from its labels, or from its status until the kubelet sets them.
func OfNode(node *v1.Node) Platform {
	p := Platform{OS: node.Labels[v1.LabelOSStable], Arch: node.Labels[v1.LabelArchStable]}
	if p.OS == "" {
		p.OS = node.Status.NodeInfo.OperatingSystem
	}
	if p.Arch == "" {
		p.Arch = node.Status.NodeInfo.Architecture
	}
	if p.OS == windows {
		p.Build = node.Labels[v1.LabelWindowsBuild]
	}
	return p
}

// RunsOn reports whether an image built for p runs on a node.
func (p Platform) RunsOn(node Platform) bool {
	if p.Arch != node.Arch || p.OS != node.OS {
		return false
	}
	if p.Build == "" || p.Build == node.Build {
		return true
	}
	host := specs.Platform{OS: node.OS, Architecture: node.Arch, OSVersion: node.Build}
	return platforms.NewMatcher(host).Match(specs.Platform{OS: p.OS, Architecture: p.Arch, OSVersion: p.Build})
}

// String gives the form that Parse reads.
func (p Platform) String() string {
	if p.OS == "" || p.Arch == "" {
		return "an unlabelled platform"
	}
	text := p.OS
	if p.Build != "" {
		text += "(" + p.Build + ")"
	}
	text += "/" + p.Arch
	if p.Variant != "" {
		text += "/" + p.Variant
	}
	return text
}
