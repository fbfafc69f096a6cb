package server

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"time"

	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/wait"
	apiversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	baseversion "k8s.io/component-base/version"
)

// version is set by the linker. Without it, the module's version stands in.
var version string

// patience is how long start-up waits for an API server that does not answer.
const patience = 20 * time.Second

// Version gives Berth's version and that of the Kubernetes in it.
func Version() string {
	berth, kubernetes := version, "unknown"
	if build, ok := debug.ReadBuildInfo(); ok {
		berth = cmp.Or(berth, build.Main.Version)
		for _, module := range build.Deps {
			if module.Path == "k8s.io/kubernetes" {
				kubernetes = module.Version
			}
		}
	}
	return fmt.Sprintf("Berth %s, Kubernetes %s", berth, kubernetes)
}

func serverVersion(ctx context.Context, cfg *rest.Config) (*apiversion.Info, error) {
	cfg = rest.CopyConfig(cfg)
	cfg.Timeout = patience / 4
	client, err := discovery.NewDiscoveryClientForConfig(cfg)
	if err != nil {
		return nil, err
	}
	var info *apiversion.Info
	if wait.PollUntilContextTimeout(ctx, time.Second, patience, true, func(context.Context) (bool, error) {
		info, err = client.ServerVersion()
		return err == nil, nil
	}) != nil {
		return nil, fmt.Errorf("the API server at %s does not give its version; check the address and credentials: %w", cfg.Host, cmp.Or(err, ctx.Err()))
	}
	return info, nil
}

// emulationFor gives the version to emulate on a server; "" for none. A scheduler that is newer
// than its server would wait for ever on APIs that the server lacks.
func emulationFor(server *apiversion.Info) (string, error) {
	// Managed clusters report minors such as "35+", which Parse reads.
	served, err := utilversion.ParseMajorMinor(cmp.Or(server.EmulationMajor, server.Major) + "." + cmp.Or(server.EmulationMinor, server.Minor))
	if err != nil {
		return "", fmt.Errorf("the API server's version is not readable; set --emulated-version to its minor: %w", err)
	}
	own := utilversion.MustParseMajorMinor(baseversion.DefaultKubeBinaryVersion)
	if oldest := own.SubtractMinor(3); served.LessThan(oldest) {
		return "", fmt.Errorf("the API server runs Kubernetes %s, and Berth needs %s or later", served, oldest)
	}
	if served.LessThan(own) {
		return served.String(), nil
	}
	return "", nil
}
