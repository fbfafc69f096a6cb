package registry

import (
	"path"
	"regexp"
	"strings"

	"github.com/distribution/reference"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Config says how registries are reached and which credentials Berth has of its own.
type Config struct {
	// Registries holds the settings of single hosts. A host listed here may have any address.
	Registries []Host `json:"registries,omitempty"`
	// AllowedHosts, if not empty, are the only hosts that are called besides Registries and their
	// mirrors, for tokens and redirects too. "*" stands for any text; with no port, any port matches.
	AllowedHosts []string `json:"allowedHosts,omitempty"`
	// Offline turns all lookups off.
	Offline bool `json:"offline,omitempty"`
	// DockerConfigFile is the path of a Docker config.json whose credentials serve every pod.
	DockerConfigFile string `json:"dockerConfigFile,omitempty"`
	// CredentialProviders are kubelet credential-provider plugins whose credentials serve every pod.
	CredentialProviders *CredentialProviders `json:"credentialProviders,omitempty"`

	// Network replaces the machine's network. It cannot be set from a file.
	Network Network `json:"-"`
}

// Host holds the settings of one registry or mirror.
type Host struct {
	// Host is the name and optional port, as written in image references.
	Host string `json:"host"`
	// PlainHTTP uses HTTP in place of HTTPS.
	PlainHTTP bool `json:"plainHTTP,omitempty"`
	// CAFile is the path of PEM certificates to trust for this host, besides the system's.
	CAFile string `json:"caFile,omitempty"`
	// Mirrors are asked in order before the host itself. Each is "host[:port][/prefix]".
	Mirrors []string `json:"mirrors,omitempty"`
}

// CredentialProviders locates the plugins, as the kubelet's two flags do.
type CredentialProviders struct {
	// ConfigFile is the path of a CredentialProviderConfig.
	ConfigFile string `json:"configFile"`
	// BinDir is the directory of the programs that it names.
	BinDir string `json:"binDir"`
}

var (
	hostForm   = regexp.MustCompile("^" + reference.DomainRegexp.String() + "$")
	mirrorForm = regexp.MustCompile("^" + reference.DomainRegexp.String() + "(/[a-z0-9][a-z0-9._-]*)*$")
)

// Validate reports every mistake that shows without opening a file.
func (c *Config) Validate(at *field.Path) field.ErrorList {
	var errs field.ErrorList
	seen := sets.New[string]()
	for i, host := range c.Registries {
		hostAt := at.Child("registries").Index(i)
		errs = append(errs, host.validate(hostAt)...)
		if seen.Has(canonicalHost(host.Host)) {
			errs = append(errs, field.Duplicate(hostAt.Child("host"), host.Host))
		}
		seen.Insert(canonicalHost(host.Host))
	}
	for i, pattern := range c.AllowedHosts {
		if !hostForm.MatchString(strings.ReplaceAll(pattern, "*", "0")) {
			errs = append(errs, field.Invalid(at.Child("allowedHosts").Index(i), pattern,
				`must be a host with no scheme or path, such as "registry.example:5000" or "*.example"`))
		}
	}
	if p := c.CredentialProviders; p != nil {
		if p.ConfigFile == "" {
			errs = append(errs, field.Required(at.Child("credentialProviders", "configFile"), "the path of a CredentialProviderConfig"))
		}
		if p.BinDir == "" {
			errs = append(errs, field.Required(at.Child("credentialProviders", "binDir"), "the directory of the provider programs"))
		}
	}
	return errs
}

func (h *Host) validate(at *field.Path) field.ErrorList {
	var errs field.ErrorList
	if !hostForm.MatchString(h.Host) {
		errs = append(errs, field.Invalid(at.Child("host"), h.Host,
			`must be a host with no scheme or path, such as "registry.example:5000"`))
	}
	if h.PlainHTTP && h.CAFile != "" {
		errs = append(errs, field.Forbidden(at.Child("caFile"), "has no effect with plainHTTP; remove one of the two"))
	}
	for i, mirror := range h.Mirrors {
		if !mirrorForm.MatchString(mirror) {
			errs = append(errs, field.Invalid(at.Child("mirrors").Index(i), mirror,
				`must be "host[:port][/prefix]" with no scheme; for HTTP, give the mirror an entry of its own with plainHTTP`))
		}
	}
	return errs
}

const dockerHub = "docker.io"

// canonicalHost gives one spelling to the names of a host.
func canonicalHost(host string) string {
	host = strings.TrimSuffix(strings.ToLower(host), ":443")
	if host == "index.docker.io" || host == "registry-1.docker.io" {
		return dockerHub
	}
	return host
}

// hostMatches reports whether a canonical host matches an entry of AllowedHosts.
func hostMatches(pattern, host string) bool {
	pattern = canonicalHost(pattern)
	name, _, _ := strings.Cut(host, ":")
	withPort, _ := path.Match(pattern, host)
	anyPort, _ := path.Match(pattern, name)
	return pattern == host || withPort || anyPort
}
