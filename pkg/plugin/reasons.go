package plugin

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/placement"
	"github.com/berth-scheduler/berth/pkg/platform"
	"github.com/berth-scheduler/berth/pkg/resolve"
)

const reasonLookingUp = "the platforms of the pod's images are still being read"

// unresolved says why the pod can go to no node at all; empty if its platforms are known.
func (c *Cycle) unresolved() string {
	if c.images.State == resolve.LookingUp {
		return reasonLookingUp
	}
	if c.images.State == resolve.Blocked {
		return c.images.Reason
	}
	return ""
}

// refusal says why a node is not accepted. The scheduler counts equal reasons, so none names a node.
func (c *Cycle) refusal(n *placement.Node) string {
	if reason := c.unresolved(); reason != "" {
		return reason
	}
	if c.images.Platforms.Allows(n.Platform) {
		return string(c.pod.Refusal(n))
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.mismatches == nil {
		c.mismatches = map[platform.Platform]string{}
	}
	if _, worded := c.mismatches[n.Platform]; !worded {
		c.mismatches[n.Platform] = fmt.Sprintf("node(s) were %s, but %s (%s)", n.Platform, c.lacking(n.Platform), c.remedy())
	}
	return c.mismatches[n.Platform]
}

// lacking names what rules a platform out.
func (c *Cycle) lacking(node platform.Platform) string {
	if _, annotated := c.object.Annotations[resolve.Annotation]; annotated {
		return fmt.Sprintf("the annotation %s allows only %s", resolve.Annotation, c.images.Platforms)
	}
	for _, image := range c.plugin.resolver.Images(c.object) {
		if !image.Platforms.Allows(node) {
			return fmt.Sprintf("image %.200q runs only on %s", image.Name, image.Platforms)
		}
	}
	return fmt.Sprintf("the pod's images are taken to run only on %s", c.images.Platforms)
}

// remedy speaks of the pod's spec, because that is all that an autoscaler or Kueue reads.
func (c *Cycle) remedy() string {
	allowed, selector := c.images.Platforms, c.object.Spec.NodeSelector
	for _, label := range []struct {
		key    string
		values []string
	}{{v1.LabelOSStable, allowed.Systems()}, {v1.LabelArchStable, allowed.Architectures()}} {
		if value, set := selector[label.key]; set && !slices.Contains(label.values, value) {
			return fmt.Sprintf("the pod's nodeSelector demands %s=%s: change the image, or the selector or Kueue flavor that sets it", label.key, value)
		}
	}
	return fmt.Sprintf("for an autoscaler to add the right node, add the scheduling gate berth/platform, or require %s in %s",
		v1.LabelArchStable, strings.Join(allowed.Architectures(), ","))
}
