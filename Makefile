VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)

# Tools are pinned in modules of their own, so that their dependencies stay out of go.mod.
CONTROLLER_GEN := bin/tools/controller-gen
GOLANGCI_LINT := bin/tools/golangci-lint

.PHONY: help build demo sandbox test test-unit bench lint generate verify

help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  %-10s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build fedstack-controller and fedstackctl into bin/.
	go build -ldflags '-X fedstack.io/fedstack/internal/version.stamped=$(VERSION)' -o bin/ ./cmd/...

demo: ## Show a stack going out to three local clusters.
	@echo "Building the demo. The first build takes a few minutes."
	@go build -o bin/demo ./test/demo
	@bin/demo

sandbox: ## Leave a hub and three clusters running until Ctrl-C.
	@go build -o bin/demo ./test/demo
	@bin/demo -keep

test: test-unit ## Run all tests, those on real API servers too.
	go test ./test/integration -count=1 -timeout=45m -v

test-unit: ## Run the tests that need no API server.
	go test $$(go list ./... | grep -v /test/integration)

bench: ## Measure fan-out and dependency chains on real API servers.
	go test ./test/bench -run='^$$' -bench=. -benchtime=1x -timeout=45m -v

lint: $(GOLANGCI_LINT) ## Run golangci-lint on all code.
	$(GOLANGCI_LINT) run ./...

generate: $(CONTROLLER_GEN) ## Write the CRDs and the deep-copy functions.
	$(CONTROLLER_GEN) object crd paths=./apis/... output:crd:dir=deploy/crds
	$(CONTROLLER_GEN) crd paths=sigs.k8s.io/kubefed/pkg/apis/core/v1beta1 output:crd:dir=bin/kubefed-crds
	cp bin/kubefed-crds/core.kubefed.io_kubefedclusters.yaml deploy/crds/

verify: ## Fail if generated files or go.mod are out of date.
	@hack/verify.sh

$(CONTROLLER_GEN) $(GOLANGCI_LINT): bin/tools/%: hack/tools/%/go.mod
	go -C hack/tools/$* build -o $(CURDIR)/$@ tool
