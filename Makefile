VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)

# Tools are pinned in modules of their own, so that their dependencies stay out of go.mod.
CONTROLLER_GEN := bin/tools/controller-gen
GOLANGCI_LINT := bin/tools/golangci-lint

# The suites that make test leaves out.
SLOW_SUITES := agents kubefed helm chaos release oldesthub flux upgrade docs browser

BENCH ?= .
KILLS ?= 200
SEED ?= 1

# What make dist and make image build for.
PLATFORMS ?= linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64
ARCH ?= $(shell go env GOARCH)
DIST ?= $(CURDIR)/dist
RELEASE := go -C hack/tools/release run . -root $(CURDIR) -out $(DIST) -version $(VERSION)

.PHONY: help build image dist demo sandbox screenshot test test-unit test-all chaos bench lint generate verify

help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  %-10s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build fedstack-controller, fedstackctl, fedstack-renderer and fedstack-agent into bin/.
	go build -ldflags '-X fedstack.io/fedstack/internal/util/version.stamped=$(VERSION)' -o bin/ ./cmd/...

image: ## Build the controller's OCI image into dist/, with no Docker daemon.
	$(RELEASE) -platforms linux/$(ARCH) image

dist: ## Build release archives and their checksums into dist/.
	$(RELEASE) -platforms $(PLATFORMS) archives

demo: ## Show a stack going out to three local clusters.
	@echo "Building the demo. The first build takes a few minutes."
	@go build -o bin/demo ./test/demo
	@bin/demo

sandbox: ## Leave a hub and three clusters running until Ctrl-C.
	@go build -o bin/demo ./test/demo
	@bin/demo -keep

screenshot: ## Draw the README's picture of the dashboard again. It needs Chromium.
	@mkdir -p bin/screenshots
	go test ./test/browser -count=1 -ginkgo.label-filter=screenshot -screenshots=$(CURDIR)/bin/screenshots
	cp bin/screenshots/readme.png docs/dashboard.png

test: ## Run the unit, property and integration tests.
	@hack/test.sh unit integration

test-unit: ## Run the unit and property tests, which need no API server.
	@hack/test.sh unit

test-all: ## Run make test and the slower suites, as CI does.
	@hack/test.sh unit integration $(SLOW_SUITES)

chaos: ## Kill the controller KILLS times while stacks change and requests fail.
	go test ./test/chaos -count=1 -timeout=0 -v -ginkgo.timeout=24h -kills=$(KILLS) -seed=$(SEED)

bench: ## Measure speed, cost and growth on real API servers, beside KubeFed.
	go test ./test/bench -run='^$$' -bench='$(BENCH)' -benchtime=1x -timeout=90m -v

lint: $(GOLANGCI_LINT) ## Run golangci-lint on all code.
	$(GOLANGCI_LINT) run ./...
	cd hack/tools/release && $(CURDIR)/$(GOLANGCI_LINT) run ./...

generate: $(CONTROLLER_GEN) ## Write the CRDs, the deep-copy functions and the CLI reference.
	$(CONTROLLER_GEN) object crd paths=./apis/... output:crd:dir=bin/crds
	@# The API server would check an embedded resource's labels before their per-cluster values are replaced.
	@# It always required these two fields, but tools that compare CRDs would take a plain required for a break.
	for crd in bin/crds/*.yaml; do sed 's/x-kubernetes-embedded-resource: true/allOf: [{required: [apiVersion, kind]}]/' $$crd > deploy/chart/manifests/$${crd##*/}; done
	$(CONTROLLER_GEN) crd paths=sigs.k8s.io/kubefed/pkg/apis/core/v1beta1 paths=sigs.k8s.io/kubefed/pkg/apis/scheduling/v1alpha1 output:crd:dir=bin/kubefed-crds
	cp bin/kubefed-crds/*_kubefedclusters.yaml bin/kubefed-crds/*_federatedtypeconfigs.yaml bin/kubefed-crds/scheduling.*.yaml deploy/chart/crds/
	go run ./hack/reference > docs/cli.md

verify: ## Fail if generated files or go.mod are out of date.
	@hack/verify.sh

$(CONTROLLER_GEN) $(GOLANGCI_LINT): bin/tools/%: hack/tools/%/go.mod
	go -C hack/tools/$* build -o $(CURDIR)/$@ tool
