# Everything here needs only Go, make and git. `make help` lists the targets.

export CGO_ENABLED := 0

# Stamped into bin/berth when given; otherwise the binary reports its module version.
VERSION ?=
SOAK_FLAGS ?= -duration 20m -pods 100000
BENCH_FLAGS ?=
FUZZ_TIME ?= 10m

CONTROL_PLANE := bin/etcd bin/kube-apiserver bin/kube-controller-manager bin/kube-scheduler

# $(call version,DIRECTORY,MODULE) is the version of MODULE that DIRECTORY's go.mod selects.
version = $(shell go -C $(1) list -m -f '{{.Version}}' $(2))

# Unstamped, Kubernetes' code calls itself v0.0.0, which misleads in a log and which Helm refuses.
KUBERNETES_STAMP = -X k8s.io/component-base/version.gitVersion=$(call version,.,k8s.io/kubernetes)

# $(call build,DIRECTORY,PACKAGE,LDFLAGS) builds $@ aside and links it into place,
# so that a test running meanwhile never starts a half-written file.
build = go -C $(1) build $(BUILD_FLAGS) -ldflags '-s -w $(3)' -o "$(CURDIR)/bin/.build/$(@F)" $(2) && ln -f bin/.build/$(@F) $@

.PHONY: help build test test-kuberay test-release demo lint bench soak fuzz manifests clean FORCE

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  %-14s %s\n", $$1, $$2}' Makefile

build: bin/berth ## Build bin/berth

test: bin/berth bin/helm $(CONTROL_PLANE) ## Run the unit tests, and the end-to-end tests on a real control plane
	go test -timeout 30m ./...

test-kuberay: bin/berth bin/helm $(CONTROL_PLANE) ## Run RayJobs through the real KubeRay operator
	go test -tags kuberay -count 1 -timeout 30m ./test/kuberay

test-release: $(CONTROL_PLANE) ## Build the image's binary for both architectures, and `go install` the last commit
	go test -tags release -count 1 -timeout 60m -run TestRelease ./test/install

demo: BUILD_FLAGS = -v
demo: bin/berth $(CONTROL_PLANE) ## Run the same workloads under kube-scheduler and Berth, and compare
	@go run ./test/demo

lint: bin/golangci-lint ## Check formatting, then run go vet and golangci-lint
	@! gofmt -l . | sed 's/$$/: not formatted; run gofmt -w on it/' | grep .
	go vet -tags kuberay,release ./...
	bin/golangci-lint run ./...

bench: bin/berth $(CONTROL_PLANE) ## Measure Berth against kube-scheduler (BENCH_FLAGS=-h lists the options)
	go run ./test/bench $(BENCH_FLAGS)

soak: bin/berth $(CONTROL_PLANE) ## Run churn and faults for 20 minutes and 100,000 pods (SOAK_FLAGS=-h lists the options)
	go run ./test/soak $(SOAK_FLAGS)

fuzz: ## Run each fuzz target for FUZZ_TIME (10m)
	@git grep -o '^func Fuzz[A-Za-z0-9_]*' -- '*_test.go' | sed 's/:func / /' | while read -r file target; do \
		echo "$$target in $$file"; \
		go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZ_TIME) -fuzzminimizetime 100x "./$$(dirname "$$file")" || exit 1; \
	done

manifests: bin/helm ## Render manifests/install.yaml from the chart
	go test ./test/install -count 1 -run TestInstallYAML -update

clean: ## Remove the built binaries
	rm -rf bin

# Go knows best whether the sources have changed.
bin/berth: FORCE
	@$(call build,.,./cmd/berth,$(KUBERNETES_STAMP) $(if $(VERSION),-X github.com/berth-scheduler/berth/pkg/server.version=$(VERSION)))

bin/etcd: go.mod
	@echo "Building $@"
	@$(call build,.,go.etcd.io/etcd/server/v3,)

bin/kube-%: go.mod
	@echo "Building $@"
	@$(call build,.,k8s.io/kubernetes/cmd/$(@F),$(KUBERNETES_STAMP))

bin/helm: test/tools/helm/go.mod
	@echo "Building $@"
	@$(call build,$(<D),helm.sh/helm/v4/cmd/helm,-X helm.sh/helm/v4/internal/version.version=$(call version,$(<D),helm.sh/helm/v4))

bin/golangci-lint: test/tools/golangci-lint/go.mod
	@echo "Building $@"
	@$(call build,$(<D),github.com/golangci/golangci-lint/v2/cmd/golangci-lint,)
