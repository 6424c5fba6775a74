# Every Go command here, but for the race detector, compiles with the same flags, so that Kubernetes is compiled only once, for all checkouts.
export CGO_ENABLED := 0
# Programs are linked without debug information, so none is compiled.
export GOFLAGS := -trimpath -gcflags=all=-dwarf=false
# golangci-lint's cache holds absolute paths, so findings cached in another checkout escape nolint comments here.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/.lint-cache
export PATH := $(CURDIR)/bin:$(PATH)

DEMO_DIR ?= .demo
SKEW ?= 1.32.3 1.33.4 1.34.3
DIST ?= dist
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
IMAGE ?= skein:$(VERSION)
SEEDS ?= 1-50
STORE ?= etcd
CLUSTER_TOOLS := bin/kube-apiserver bin/kube-controller-manager bin/kubectl
TOOLS := $(CLUSTER_TOOLS) bin/helm bin/helm3 bin/prometheus
UNIT = $$(go list ./... | grep -v /test/e2e)
# The race detector needs a second build of everything. Without inlining and pointer checks that is cheaper, and finds the same races.
RACE_FLAGS := -race -gcflags='all=-dwarf=false -d=checkptr=0 -l' -gcflags='std=-dwarf=false -d=checkptr=0'
# Where CI is set, a missing browser fails its tests.
WITH_BROWSER := $(CI)$(shell command -v chromium)
ROBUSTNESS := go test -vet=off -ldflags='-s -w' -count=1 -timeout=0 -v ./test/robustness

.PHONY: help bench demo demo-down test test-unit test-browser test-race compile-race test-e2e test-upgrade test-skew test-robustness test-planted soak fuzz lint generate verify build dist images tools bin/skein
.PHONY: lint-workflows vulncheck release publish test-release
.NOTPARALLEL:

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' Makefile

demo: bin/skein $(CLUSTER_TOOLS) ## Start a fleet of three members on this machine, and run an example on it
	@hack/demo.sh "$(DEMO_DIR)"

demo-down: bin/skein ## End the demo
	@bin/skein demo down --dir "$(DEMO_DIR)"

test: $(if $(RACE),,test-unit) $(if $(WITH_BROWSER),test-browser) test-e2e test-robustness $(if $(RACE),test-race) ## Run all tests; RACE=1 has test-race in place of test-unit
	@$(if $(WITH_BROWSER),,echo "Left out: the dashboard's tests in a browser, since chromium is not on PATH. Install it, and run 'make test-browser'.")

test-unit: ## Run the tests that need no other program, those on the in-process hub among them
	go test -vet=off -ldflags='-s -w' $(UNIT)

test-browser: ## Run the dashboard's tests in Chromium
	go test -vet=off -ldflags='-s -w' -tags=browser ./internal/cli/dashboard $(ARGS)

test-race: ## Run those of test-unit under the race detector, which needs gcc
	CGO_ENABLED=1 go test -vet=off -ldflags='-s -w' $(RACE_FLAGS) -timeout=40m $(UNIT)

# Fills the build cache for test-race, and links nothing.
compile-race:
	CGO_ENABLED=1 go list -export -test $(RACE_FLAGS) $(UNIT) >/dev/null

test-e2e: bin/skein $(TOOLS) ## Run the end-to-end tests; ARGS='-run Join' picks some
	go test -vet=off -ldflags='-s -w' -count=1 -parallel=4 -timeout=60m -v ./test/e2e $(ARGS)

test-upgrade: bin/skein $(CLUSTER_TOOLS) ## Fill a fleet with the last release, and upgrade it to this checkout
	@hack/progress.sh "Building the last release" hack/build-last-release.sh
	go test -vet=off -ldflags='-s -w' -tags=upgrade -count=1 -timeout=30m -v ./test/upgrade $(ARGS)

test-skew: $(SKEW:%=bin/kubernetes-%) ## Run them on mixed versions of Kubernetes; the first in SKEW is the host's
	SKEIN_E2E_KUBERNETES=$$(echo $(abspath $^) | tr ' ' ,) $(MAKE) test-e2e

.PHONY: test-pods can-run-pods
test-pods: can-run-pods bin/skein bin/kubectl bin/helm bin/node/busybox.tar ## Run Skein as pods on real kubelets, in namespaces of their own; it needs root
	$(MAKE) images DIST=bin/node VERSION=test PLATFORMS=linux/$$(go env GOARCH) IMAGE=registry.example/skein:v1
	mv bin/node/skein-test-*.image.tar bin/node/skein.tar
	go test -vet=off -ldflags='-s -w' -tags=pods -count=1 -parallel=4 -timeout=30m -v ./test/pods $(ARGS)

can-run-pods:
	@test/pods/check.sh

bin/node/busybox.tar: hack/install-node.sh
	@hack/progress.sh "Unpacking containerd, the kubelet and what they need" hack/install-node.sh

bench: bin/skein $(CLUSTER_TOOLS) ## Measure the hub beside the floor; ARGS='-help' lists the options
	go run ./test/bench $(ARGS)

test-robustness: bin/skein $(CLUSTER_TOOLS) ## Play three random histories of writes and faults, and two written ones
	$(ROBUSTNESS) -run NoHistory -seeds=1-2,long-outages
	$(ROBUSTNESS) -run NoHistory -seeds=3,release-without-dependency -store=embedded

soak: bin/skein $(CLUSTER_TOOLS) ## Play fifty; SEEDS=7 or SEEDS=1-9 picks some, and STORE=embedded the other store
	$(ROBUSTNESS) -run NoHistory -seeds=$(SEEDS) -store=$(STORE) $(ARGS)

test-planted: bin/skein $(CLUSTER_TOOLS) ## Plant a bug for each rule, and expect the robustness test to catch it
	$(ROBUSTNESS) -run EachPlantedBug -planted

FUZZTIME ?= 20s
fuzz: ## Fuzz what Skein parses itself, each target for FUZZTIME; a failing input is saved in testdata as a seed
	@grep -rHo --include='*_test.go' '^func Fuzz[A-Za-z]*' internal pkg | while IFS=': ' read -r file _ target; do \
		go test -vet=off -run='^$$' -fuzz="^$$target$$" -fuzztime=$(FUZZTIME) "./$${file%/*}" || exit; \
	done

lint: bin/golangci-lint ## Run the linters, go vet among them
	bin/golangci-lint run

lint-workflows: bin/actionlint ## Check GitHub's workflows
	bin/actionlint

vulncheck: bin/govulncheck ## Look for known vulnerabilities in code that Skein calls; needs Go's database, or ARGS='-db URL'
	bin/govulncheck $(ARGS) ./cmd/...

generate: ## Regenerate code from the API types, and the API and command references
	hack/generate.sh

verify: ## Check that all that is generated is up to date
	hack/verify.sh

build: bin/skein ## Build skein, apiserver and controller into bin/
	go build -ldflags='-s -w' -o bin/ ./cmd/apiserver ./cmd/controller

dist: ## Build archives with checksums into dist/; PLATFORMS=linux/amd64 picks some
	hack/release.sh archives "$(DIST)" "$(VERSION)" $(PLATFORMS)

images: ## Build image tarballs named IMAGE into dist/, with no Docker; PLATFORMS picks some
	IMAGE="$(IMAGE)" hack/release.sh images "$(DIST)" "$(VERSION)" $(filter linux/%,$(PLATFORMS))

release: bin/helm bin/cyclonedx-gomod ## Build all that a release has into dist/VERSION/, for publishing in REGISTRY
	REGISTRY="$(REGISTRY)" hack/release.sh all "$(DIST)/$(VERSION)" "$(VERSION)" $(PLATFORMS)

publish: bin/crane bin/helm ## Push the image and the chart that make release has built
	hack/publish.sh "$(DIST)/$(VERSION)"

test-release: bin/helm bin/cyclonedx-gomod bin/crane ## Build a release twice, compare the two, and publish it on loopback
	hack/test-release.sh

tools: $(TOOLS) ## Put Kubernetes' programs, kubectl, Helm 4 and 3, and Prometheus into bin/

bin/skein:
	@hack/progress.sh "Building skein (the first time, this compiles Kubernetes' libraries and takes minutes)" \
		go build -ldflags='-s -w' -o $@ ./cmd/skein

$(TOOLS) bin/golangci-lint bin/actionlint bin/govulncheck bin/crane bin/cyclonedx-gomod:
	@hack/progress.sh "Installing $(@F)" hack/install-tool.sh $(@F)

bin/kubernetes-%:
	@hack/progress.sh "Installing Kubernetes $*" hack/install-tool.sh $(@F)
