package resolve

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-scheduler/berth/pkg/platform"
	"github.com/berth-scheduler/berth/pkg/registry"
)

// Policy decides for a pod whose image cannot be read and whose platform cannot be inferred.
type Policy string

// The values of Config.Unknown.
const (
	// Wait keeps the pod Pending.
	Wait Policy = "Wait"
	// Any lets the image constrain nothing.
	Any Policy = "Any"
	// Assume takes Config.Assume for the image's platforms.
	Assume Policy = "Assume"
)

const (
	defaultDeadline = 5 * time.Second
	defaultRecheck  = 5 * time.Minute
)

// Config is the images field of BerthArgs.
type Config struct {
	registry.Config `json:",inline"`

	// Unknown is the policy for unreadable images. The default is Wait.
	Unknown Policy `json:"unknown,omitempty"`
	// Assume lists the platforms for the policy Assume.
	Assume []string `json:"assume,omitempty"`
	// Rules state the platforms of images. The first match wins, and no registry is asked.
	Rules []Rule `json:"rules,omitempty"`
	// ExemptRuntimeClasses names the RuntimeClasses that run any image, such as by emulation.
	ExemptRuntimeClasses []string `json:"exemptRuntimeClasses,omitempty"`
	// ClusterPlatforms lists the platforms of node pools that may be scaled to zero.
	ClusterPlatforms []string `json:"clusterPlatforms,omitempty"`
	// Deadline is how long a first lookup holds a pod before its image counts as unreadable. The default is 5s.
	Deadline metav1.Duration `json:"deadline,omitzero"`
	// Recheck is how long a tag is trusted not to have moved; a tenth of it under imagePullPolicy
	// Always. The default is 5m.
	Recheck metav1.Duration `json:"recheck,omitzero"`
}

// Rule states the platforms of the images that match.
type Rule struct {
	// Match is an image name in which "*" stands for any text. Without a tag, it matches every tag.
	Match string `json:"match"`
	// Platforms are such as "linux/amd64", or just "any".
	Platforms []string `json:"platforms"`
}

// Default fills in the fields that are not set.
func (c *Config) Default() {
	if c.Unknown == "" {
		c.Unknown = Wait
	}
	if c.Deadline.Duration == 0 {
		c.Deadline.Duration = defaultDeadline
	}
	if c.Recheck.Duration == 0 {
		c.Recheck.Duration = defaultRecheck
	}
}

// Validate reports every mistake in a defaulted Config that shows without opening a file.
func (c *Config) Validate(at *field.Path) field.ErrorList {
	_, errs := c.compile(at)
	return errs
}

// settings are the parsed parts of a Config.
type settings struct {
	rules    []rule
	assume   platform.Set
	declared []platform.Platform
}

func (c *Config) compile(at *field.Path) (settings, field.ErrorList) {
	var s settings
	errs := slices.Concat(c.Config.Validate(at), c.validatePlainFields(at))
	parse := func(at *field.Path, texts []string) platform.Set {
		set, err := platform.ParseSet(texts...)
		if err != nil {
			errs = append(errs, field.Invalid(at, texts, err.Error()))
		}
		return set
	}
	if c.Unknown == Assume {
		s.assume = parse(at.Child("assume"), c.Assume)
	}
	if len(c.ClusterPlatforms) > 0 {
		s.declared = parse(at.Child("clusterPlatforms"), c.ClusterPlatforms).Members()
	}
	for i, r := range c.Rules {
		ruleAt := at.Child("rules").Index(i)
		pattern, err := compilePattern(r.Match)
		if err != nil {
			errs = append(errs, field.Invalid(ruleAt.Child("match"), r.Match, err.Error()))
		}
		s.rules = append(s.rules, rule{pattern: pattern, platforms: parse(ruleAt.Child("platforms"), r.Platforms)})
	}
	return s, errs
}

func (c *Config) validatePlainFields(at *field.Path) field.ErrorList {
	var errs field.ErrorList
	if policies := []Policy{Wait, Any, Assume}; !slices.Contains(policies, c.Unknown) {
		errs = append(errs, field.NotSupported(at.Child("unknown"), c.Unknown, policies))
	} else if c.Unknown != Assume && len(c.Assume) > 0 {
		errs = append(errs, field.Forbidden(at.Child("assume"), "has no effect unless unknown is Assume"))
	}
	if slices.ContainsFunc(c.ClusterPlatforms, func(text string) bool { return strings.EqualFold(strings.TrimSpace(text), "any") }) {
		errs = append(errs, field.Invalid(at.Child("clusterPlatforms"), c.ClusterPlatforms, "must list platforms, such as linux/arm64"))
	}
	for i, name := range c.ExemptRuntimeClasses {
		for _, problem := range validation.IsDNS1123Subdomain(name) {
			errs = append(errs, field.Invalid(at.Child("exemptRuntimeClasses").Index(i), name, problem))
		}
	}
	if d := c.Deadline.Duration; d <= 0 || d > 10*time.Minute {
		errs = append(errs, field.Invalid(at.Child("deadline"), d.String(), "must be above zero and at most 10m"))
	}
	if d := c.Recheck.Duration; d < time.Second {
		errs = append(errs, field.Invalid(at.Child("recheck"), d.String(), "must be at least 1s"))
	}
	return errs
}
