// Command berth is a kube-scheduler that places a pod where it can run and finish, and the tools
// that show where that would be.
package main

import (
	"errors"
	"os"

	"k8s.io/apiserver/pkg/server"
	"k8s.io/component-base/logs"
	_ "k8s.io/component-base/logs/json/register"          // --logging-format=json
	_ "k8s.io/component-base/metrics/prometheus/clientgo" // client metrics
	_ "k8s.io/component-base/metrics/prometheus/version"  // kubernetes_build_info
)

// errReported ends a command with exit code 1, after it has printed why.
var errReported = errors.New("already reported")

func main() {
	err := newRootCommand(os.Args[0]).ExecuteContext(server.SetupSignalContext())
	logs.FlushLogs()
	switch {
	case errors.Is(err, errReported):
		os.Exit(1)
	case err != nil:
		printError(os.Stderr, err)
		os.Exit(2)
	}
}
