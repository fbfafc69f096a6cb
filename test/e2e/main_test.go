// Package e2e tests the berth binary against a real etcd and kube-apiserver.
package e2e

import (
	"testing"

	"github.com/berth-scheduler/berth/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
