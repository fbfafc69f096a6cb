//go:build pin

// Package pin keeps every Kubernetes staging module in go.mod. k8s.io/kubernetes requires them at
// v0.0.0, which does not exist, so one that `go mod tidy` dropped would break `go list -m all`.
package pin

import (
	_ "k8s.io/cli-runtime"
	_ "k8s.io/cluster-bootstrap"
	_ "k8s.io/code-generator/pkg/util"
	_ "k8s.io/cri-api"
	_ "k8s.io/cri-client/pkg/util"
	_ "k8s.io/cri-streaming"
	_ "k8s.io/endpointslice/util"
	_ "k8s.io/externaljwt"
	_ "k8s.io/kube-aggregator/pkg/apis/apiregistration"
	_ "k8s.io/kube-controller-manager"
	_ "k8s.io/kube-proxy"
	_ "k8s.io/kubectl"
	_ "k8s.io/metrics"
	_ "k8s.io/mount-utils"
	_ "k8s.io/pod-security-admission"
	_ "k8s.io/sample-apiserver/pkg/apis/wardle"
)
