package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/berth-scheduler/berth/test/fakeregistry"
)

const platformsConfig = `apiVersion: kubescheduler.config.k8s.io/v1beta3
kind: KubeSchedulerConfiguration
profiles:
- schedulerName: berth
  pluginConfig:
  - name: Berth
    args:
      images:
        registries: [{host: %q, plainHTTP: true}]
        rules: [{match: "legacy/*", platforms: [linux/s390x]}]
- schedulerName: offline
  pluginConfig: [{name: Berth, args: {images: {offline: true}}}]
`

func TestPlatformsCommand(t *testing.T) {
	registry := fakeregistry.Start(fakeregistry.Options{Auth: fakeregistry.Bearer, Username: "user", Password: "password"})
	defer registry.Close()
	image := registry.Push("app:v1", "linux/arm64", "linux/amd64")
	config, login := filepath.Join(t.TempDir(), "berth.yaml"), filepath.Join(t.TempDir(), "config.json")
	if err := errors.Join(
		os.WriteFile(config, fmt.Appendf(nil, platformsConfig, registry.Host()), 0o600),
		os.WriteFile(login, registry.DockerConfig(), 0o600),
	); err != nil {
		t.Fatal(err)
	}
	run := func(args ...string) (string, error) {
		var out bytes.Buffer
		cmd := newPlatformsCommand()
		cmd.SilenceUsage = true
		cmd.SetOut(&out)
		cmd.SetErr(io.Discard)
		cmd.SetArgs(append([]string{"--config", config}, args...))
		err := cmd.ExecuteContext(t.Context())
		return out.String(), err
	}

	for name, tc := range map[string]struct {
		args          []string
		want, wantErr string
	}{
		"registry":        {args: []string{"--docker-config", login, image}, want: "registry   linux/amd64,linux/arm64\n"},
		"rule":            {args: []string{"legacy/app"}, want: "IMAGE        SOURCE   PLATFORMS\nlegacy/app   rule     linux/s390x\n"},
		"no credential":   {args: []string{image}, want: "denied access", wantErr: errReported.Error()},
		"other profile":   {args: []string{"--profile", "offline", image}, want: "images.offline", wantErr: errReported.Error()},
		"escape sequence": {args: []string{"a\x1b[2J"}, want: `a\x1b[2J`, wantErr: errReported.Error()},
		"no such profile": {args: []string{"--profile", "x", image}, wantErr: "use one of berth, offline"},
		"no image":        {wantErr: "at least one image"},
	} {
		t.Run(name, func(t *testing.T) {
			out, err := run(tc.args...)
			if !strings.Contains(out, tc.want) || (err == nil) != (tc.wantErr == "") || !strings.Contains(fmt.Sprint(err), tc.wantErr) {
				t.Errorf("got %q and error %v, want %q and error %q", out, err, tc.want, tc.wantErr)
			}
		})
	}

	t.Run("json", func(t *testing.T) {
		out, err := run("-o", "json", "--docker-config", login, image, registry.Ref("app:gone"))
		var got platformsReport
		if !errors.Is(err, errReported) || json.Unmarshal([]byte(out), &got) != nil {
			t.Fatalf("got %q and error %v", out, err)
		}
		want := platformsReport{Images: []imagePlatforms{
			{Image: image, Platforms: []string{"linux/amd64", "linux/arm64"}, Source: "registry"},
			{Image: registry.Ref("app:gone"), Platforms: []string{}, Source: "unreadable", Failure: "not_found"},
		}}
		if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(imagePlatforms{}, "Digest", "Message")); diff != "" {
			t.Error(diff)
		}
	})
}
