package registry

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/credentialprovider"
	"k8s.io/kubernetes/pkg/credentialprovider/plugin"
	"k8s.io/kubernetes/pkg/credentialprovider/secrets"
)

// maxCredentials bounds the logins that one image can cost on one host.
const maxCredentials = 32

// Keyring matches credentials to images by the kubelet's rules.
type Keyring = credentialprovider.DockerKeyring

type credential struct{ username, password string }

var anonymous credential

// KeyringOf reads a pull secret of either type. It reports false for any other or malformed content;
// the decoder's error is dropped because it can quote the secret.
func KeyringOf(secret *v1.Secret) (Keyring, bool) {
	keyring, err := secrets.MakeDockerKeyring([]v1.Secret{*secret}, nil)
	return keyring, err == nil && keyring != nil
}

// Covers reports whether a keyring has a credential for the image.
func Covers(keyring Keyring, ref Reference) bool {
	_, found := keyring.Lookup(ref.Repository())
	return found
}

// credentialsFor lists the distinct matches in order. No credential at all comes last, so that a
// stale one does not hide a public image.
func credentialsFor(ref Reference, keyring Keyring) []credential {
	matches, _ := keyring.Lookup(ref.Repository())
	var list []credential
	for _, match := range matches {
		c := credential{username: match.Username, password: match.Password}
		if c != anonymous && len(list) < maxCredentials && !slices.Contains(list, c) {
			list = append(list, c)
		}
	}
	return append(list, anonymous)
}

func readDockerConfig(path string) (Keyring, error) {
	text, err := readText(path)
	if err != nil {
		return nil, fmt.Errorf("images.dockerConfigFile: %w", err)
	}
	var config credentialprovider.DockerConfigJSON
	if json.Unmarshal(text, &config) != nil || config.Auths == nil {
		return nil, fmt.Errorf(`images.dockerConfigFile: %s must be JSON of the form {"auths": {"HOST": {"auth": "base64 of USER:PASSWORD"}}}`, path)
	}
	keyring := &credentialprovider.BasicDockerKeyring{}
	keyring.Add(nil, config.Auths)
	return keyring, nil
}

// readText reads a file as UTF-8, whichever byte-order mark it has.
func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxDocumentSize+1))
	if len(text) > maxDocumentSize {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxDocumentSize>>20)
	}
	return text, err
}

// registeredProviders guards the kubelet's list of plugins, which is global and panics on a repeat.
var registeredProviders struct {
	sync.Mutex
	from *CredentialProviders
	err  error
}

// providerKeyring runs the plugins as Berth itself: they get no pod's service account token.
func providerKeyring(from CredentialProviders) (Keyring, error) {
	r := &registeredProviders
	r.Lock()
	defer r.Unlock()
	if r.from == nil {
		r.from, r.err = &from, plugin.RegisterCredentialProviderPlugins(from.ConfigFile, from.BinDir, nil, nil)
	}
	if *r.from != from {
		return nil, errors.New("images.credentialProviders must be the same in every profile that sets it")
	}
	if r.err != nil {
		return nil, fmt.Errorf("images.credentialProviders (configFile %s, binDir %s): %w", from.ConfigFile, from.BinDir, r.err)
	}
	return plugin.NewExternalCredentialProviderDockerKeyring("", "", "", ""), nil
}
