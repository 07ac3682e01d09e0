# Static, path-free builds: tests and releases share one build cache.
export CGO_ENABLED := 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath

VERSION ?= $(shell git describe --tags --match 'v*' 2>/dev/null || echo v0.0.0-dev)
IMAGE ?=
MANIFESTS ?= manifests
WORKLOAD ?=
ROUNDS ?= 3
HISTORIES ?= 200
SEEDS ?= 20000
CLUSTERS ?= 40
SEED ?= 1
LINT_VERSION := v2.16.0

LDFLAGS := -s -w -X github.com/zonal-scheduler/zonal-scheduler/pkg/version.release=$(VERSION)
COMMANDS := ./cmd/... ./test/cluster/controlplane ./hack/demo ./hack/cluster ./hack/bench

# go test would vet all of Kubernetes again, which lint has done.
TEST := go test -vet=off -count 1
TOOLS := bin/golangci-lint bin/scheduler-race bin/karpenter bin/descheduler

.PHONY: help build tools $(TOOLS) demo cluster test test-race test-tools test-skew lint never-worse soak bench bench-shapes bench-random bench-binaries image install dist

help: ## List the targets.
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 16

build: ## Build everything into bin/.
	@hack/build.sh $(COMMANDS)

tools: $(TOOLS) ## Build what lint, test-race and test-tools run.

bin/golangci-lint:
	GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

bin/scheduler-race:
	CGO_ENABLED=1 go build -race -o $@ ./cmd/scheduler

bin/karpenter bin/descheduler:
	go -C hack/tools/$(@F) build -o $(CURDIR)/$@ tool

demo: build ## Play six failures on the stock scheduler and on this one.
	@bin/demo

cluster: build ## Keep a local cluster up, and print its kubeconfig.
	@bin/cluster

test: build ## Run the unit and integration tests, and a short soak.
	$(TEST) -p 1 -timeout 20m ./...

test-race: build bin/scheduler-race ## Run the unit tests and a short soak under the race detector. Needs a C compiler.
	CGO_ENABLED=1 $(TEST) -race ./pkg/members ./pkg/placeholders ./pkg/requeue ./pkg/room ./pkg/plugins/...
	ZONAL_BIN_SCHEDULER=$(CURDIR)/bin/scheduler-race $(TEST) -run TestSoak ./test/soak -seed 1000

test-tools: build bin/karpenter bin/descheduler ## Test beside Karpenter, and the install, alerts, rebalance's commands, descheduler policy and release. Needs kubectl, helm and promtool.
	$(TEST) -tags tools -timeout 20m -run '^TestTool' ./test/integration
	go -C hack/image test -count 1 ./...

test-skew: build ## Run the integration tests on another API server and default scheduler, as in KUBERNETES=v1.37.2.
	hack/build-component.sh kube-apiserver $(KUBERNETES)
	hack/build-component.sh kube-scheduler $(KUBERNETES)
	ZONAL_BIN_KUBE_APISERVER=$(CURDIR)/bin/kube-apiserver-$(KUBERNETES) ZONAL_BIN_KUBE_SCHEDULER=$(CURDIR)/bin/kube-scheduler-$(KUBERNETES) \
		$(TEST) -timeout 20m ./test/integration

lint: bin/golangci-lint ## Run go vet and golangci-lint.
	go vet -tags tools ./...
	go -C hack/image vet ./...
	bin/golangci-lint run
	cd hack/image && ../../bin/golangci-lint run

never-worse: ## Play SEEDS generated histories on the stock scheduler and on this one, in process.
	$(TEST) -timeout 0 -v -run TestNeverWorse ./test/neverworse -seeds $(SEEDS)

soak: build ## Play HISTORIES random histories of faults, from SEED on.
	$(TEST) -timeout 0 -v -run TestSoak ./test/soak -histories $(HISTORIES) -seed $(SEED) -clusters 4

bench: build ## Compare throughput under scheduler_perf. WORKLOAD is a regular expression.
	@# Upstream's test API server finds its files by their source paths.
	go test -trimpath=false -c -o bin/perf ./test/perf
	bin/bench -workload '$(WORKLOAD)' -rounds $(ROUNDS) -chart bin/throughput.svg

bench-shapes: ## Time the scheduling loop on stock and on us, on the shapes that have been slow. Takes ten minutes.
	$(TEST) -run '^$$' -bench '^Benchmark(Shapes|Growth)$$' -benchtime 1x -timeout 0 ./test/perf

bench-random: ## Look for slow shapes among CLUSTERS generated clusters, from SEED on.
	$(TEST) -run '^$$' -bench '^BenchmarkRandom$$' -benchtime 1x -timeout 0 ./test/perf -clusters $(CLUSTERS) -seed $(SEED)

bench-binaries: build ## Time the real binaries: a backlog and kubectl zonal on 5,000 nodes, failover, a node-pool upgrade and a rolling restart.
	go test -p 1 -run '^$$' -bench '^Benchmark(Binaries|Failover|NodePoolUpgrade|RollingRestart)$$' -benchtime 1x -timeout 0 ./test/perf ./test/soak

image: ## Push an amd64 and arm64 image to IMAGE, without Docker.
	@test -n "$(IMAGE)" || { echo "set IMAGE to REGISTRY/zonal-scheduler:TAG" >&2; exit 1; }
	for arch in amd64 arm64; do GOOS=linux GOARCH=$$arch go build -ldflags '$(LDFLAGS)' -o bin/linux-$$arch/ ./cmd/scheduler || exit; done
	go -C hack/image run . '$(IMAGE)' amd64=$(CURDIR)/bin/linux-amd64/scheduler arm64=$(CURDIR)/bin/linux-arm64/scheduler

install: ## Install IMAGE into kubectl's current cluster, from the kustomization in MANIFESTS.
	@test -n "$(IMAGE)" || { echo "set IMAGE to the image that make image pushed" >&2; exit 1; }
	hack/install.sh '$(MANIFESTS)' '$(IMAGE)'

dist: ## Build release archives, checksums, the chart and a krew manifest into dist/.
	LDFLAGS='$(LDFLAGS)' hack/dist.sh $(VERSION)
