package registry

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/test/fakeregistry"
)

func TestEachCredentialIsTriedAndNoneAnswersForAnother(t *testing.T) {
	for name, auth := range map[string]fakeregistry.Auth{"basic": fakeregistry.Basic, "bearer": fakeregistry.Bearer} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			options := private(auth)
			options.TLS = true
			w.registry("registry.example.com", options).Push("team/app:v1", arm64)
			const image = "registry.example.com/team/app:v1"
			right, stale := login("registry.example.com", "right"), login("registry.example.com", "stale")

			w.want(image, arm64, stale, right)
			w.want(image, "denied")
			w.want(image, "denied", stale)
			w.want(image+"@"+w.lookup(image, right).Digest.String(), "denied", stale)
			w.want("registry.example.com/team/gone:v1", "not_found", stale, right)

			w.want(image, arm64, login("https://*.example.com/v2/team", "right"))
			w.want(image, "denied", login("registry.example.com/other-team", "right"))
			w.want(image, "denied", login("registry.example.com:5000", "right"))
		})
	}
}

func TestDockerHubsNames(t *testing.T) {
	w := newWorld(t)
	w.registry("registry-1.docker.io", private(fakeregistry.Bearer)).Push("library/app:latest", arm64)
	for _, image := range []string{"app", "library/app:latest", "docker.io/app", "index.docker.io/library/app"} {
		w.want(image, arm64, login("https://index.docker.io/v1/", "right"))
	}
}

func TestKeyringOf(t *testing.T) {
	ref, _ := ParseReference(app)
	const entries = `{"registry.example":{"username":"user","password":"right"}}`
	for name, tc := range map[string]struct {
		kind         v1.SecretType
		key, content string
		want         bool
	}{
		"dockerconfigjson": {v1.SecretTypeDockerConfigJson, v1.DockerConfigJsonKey, `{"auths":` + entries + `}`, true},
		"dockercfg":        {v1.SecretTypeDockercfg, v1.DockerConfigKey, entries, true},
		"opaque":           {v1.SecretTypeOpaque, v1.DockerConfigKey, entries, false},
		"malformed":        {v1.SecretTypeDockerConfigJson, v1.DockerConfigJsonKey, `{"auths":{"registry.example":{"auth":"!"}}}`, false},
	} {
		keyring, ok := KeyringOf(&v1.Secret{Type: tc.kind, Data: map[string][]byte{tc.key: []byte(tc.content)}})
		if ok != tc.want || ok && !Covers(keyring, ref) {
			t.Errorf("%s: got %v, want %v", name, ok, tc.want)
		}
	}
}

func TestDockerConfigIsReadAsItChanges(t *testing.T) {
	w := newWorld(t)
	w.registry("registry.example", private(fakeregistry.Basic)).Push("app:v1", arm64)
	w.DockerConfigFile = w.file("config.json", fakeregistry.DockerConfig("registry.example", "user", "stale"))
	w.want(app, "denied")

	right := append(fakeregistry.DockerConfig("registry.example", "user", "right"), "\r\n"...)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(right)
	for _, content := range [][]byte{right, append([]byte("\ufeff"), right...), utf16} {
		if err := os.WriteFile(w.DockerConfigFile, content, 0o600); err != nil {
			t.Fatal(err)
		}
		w.want(app, arm64)
	}

	if err := os.Remove(w.DockerConfigFile); err != nil {
		t.Fatal(err)
	}
	w.want(app, arm64, login("registry.example", "right"))
}

func TestBadFilesStopStartUp(t *testing.T) {
	w := newWorld(t)
	broken := w.file("broken", []byte(`{"auths": hunter2}`))
	for want, cfg := range map[string]Config{
		"images.dockerConfigFile: open":  {DockerConfigFile: broken + ".missing"},
		"must be JSON":                   {DockerConfigFile: broken},
		"images.registries[0].caFile":    {Registries: []Host{{Host: "registry.example", CAFile: broken}}},
		"config.json is larger than 4 M": {DockerConfigFile: w.file("config.json", make([]byte, maxDocumentSize+1))},
	} {
		if _, err := New(cfg); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// providerPasswordVariable makes the test binary act as a credential provider.
const providerPasswordVariable = "BERTH_TEST_PROVIDER_PASSWORD"

func actAsProvider() int {
	var request struct{ Image string }
	if json.NewDecoder(os.Stdin).Decode(&request) != nil {
		return 1
	}
	host, _, _ := strings.Cut(request.Image, "/")
	fmt.Printf(`{"apiVersion":"credentialprovider.kubelet.k8s.io/v1","kind":"CredentialProviderResponse",
		"cacheKeyType":"Registry","auth":{%q:{"username":"user","password":%q}}}`, host, os.Getenv(providerPasswordVariable))
	return 0
}

func TestCredentialProvider(t *testing.T) {
	w := newWorld(t)
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	// The kubelet's code registers providers once in a process, so repeated runs keep the first's.
	w.CredentialProviders = registeredProviders.from
	if w.CredentialProviders == nil {
		w.CredentialProviders = &CredentialProviders{BinDir: filepath.Dir(program), ConfigFile: w.file("providers.yaml", fmt.Appendf(nil, `
apiVersion: kubelet.config.k8s.io/v1
kind: CredentialProviderConfig
providers:
- name: %s
  apiVersion: credentialprovider.kubelet.k8s.io/v1
  matchImages: ["*.cloud.example"]
  defaultCacheDuration: 1h
  env: [{name: %s, value: right}]
`, filepath.Base(program), providerPasswordVariable))}
	}
	w.registry("eu.cloud.example", private(fakeregistry.Basic)).Push("app:v1", arm64)
	w.registry("registry.example", private(fakeregistry.Basic)).Push("app:v1", arm64)
	w.want("eu.cloud.example/app:v1", arm64, login("eu.cloud.example", "stale"))
	w.want(app, "denied")

	if _, err := New(w.Config); err != nil {
		t.Errorf("a second profile with the same providers: %v", err)
	}
	if _, err := New(Config{CredentialProviders: &CredentialProviders{ConfigFile: "other", BinDir: "other"}}); err == nil {
		t.Error("a second profile with other providers was accepted")
	}
}
