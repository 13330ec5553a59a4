VERSION := $(shell scripts/version.sh)
IMAGE ?= localhost/forewarm:$(VERSION)

# Exported, so that the binaries are where this file looks for them, whatever Cargo's own settings say.
export CARGO_TARGET_DIR ?= $(CURDIR)/target
IMAGE_TAR := dist/forewarm-image.tar
CHART := dist/forewarm-$(shell sed -n 's/^version: //p' charts/forewarm/Chart.yaml).tgz
CAN_RUN_NODE := $(filter Linux-0,$(shell uname -s)-$(shell id -u))
# The emulator is found beside gcloud, which is not run because it would look for a metadata server.
GCLOUD_BIN := $(dir $(realpath $(shell command -v gcloud)))
FOREWARM_EMULATOR_JAR ?= $(firstword $(wildcard $(GCLOUD_BIN)../platform/pubsub-emulator/lib/*.jar))

# $(call with-tools,GROUP) COMMAND
with-tools = tools=$$(scripts/tools.sh $(1)) && PATH="$$tools:$$PATH"
# The gate also runs in applications' images, which may have another C library or none. The Dockerfile says the same.
build-gate = cargo rustc --locked --release --bin forewarm-gate -- -C target-feature=+crt-static
optimized-kit = --config profile.dev.package.testkit.opt-level=1
with-fuzzer = --features libfuzzer-sys/link_libfuzzer

.PHONY: help demo build crds image push chart test lint test-pure test-gate test-api test-node
.PHONY: bench-fleet bench-gate bench-sizing bench-surge fuzz soak
# The test levels measure time, so they must not share the machine.
.NOTPARALLEL:

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-12s %s\n", $$1, $$2 }' Makefile

demo: ## Watch the operator handle an incident; needs no root, Docker or cloud account
	cargo build --locked --bin forewarm --example demo
	@exec tests/cluster/with-api "$(CARGO_TARGET_DIR)/debug/examples/demo" "$(CARGO_TARGET_DIR)/debug/forewarm"

build: ## Build the release binaries: the operator, and the gate as a static one
	cargo build --locked --release --bin forewarm
	$(build-gate)

crds: ## Regenerate the CRD from the Rust types
	mkdir -p dist crds charts/forewarm/files
	cargo run --locked --quiet -- crd >dist/scalingpolicies.yaml
	cp dist/scalingpolicies.yaml crds/
	mv dist/scalingpolicies.yaml charts/forewarm/files/

image: build ## Build dist/forewarm-image.tar without Docker; IMAGE=NAME:TAG names it
	scripts/image/build.sh "$(CARGO_TARGET_DIR)/release/forewarm" "$(CARGO_TARGET_DIR)/release/forewarm-gate" \
	  "$(IMAGE)" $(IMAGE_TAR)

ifeq ($(filter localhost/%,$(IMAGE)),)
push: image ## Build the image and push it to IMAGE=REGISTRY/NAME:TAG
	@$(call with-tools,image) crane push $(IMAGE_TAR) "$(IMAGE)"
else
push:
	$(error $(IMAGE) names no registry. Run: make push IMAGE=REGISTRY/forewarm:$(VERSION))
endif

chart: ## Package the Helm chart into dist/
	@$(call with-tools,helm) helm3 package charts/forewarm --destination dist

test: lint test-pure test-gate test-api test-node ## Run the five targets below, in order

lint: ## Run rustfmt, clippy, shellcheck, ruff, go vet, tsc, actionlint and the chart's checks
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets $(with-fuzzer) -- -D warnings
	@# --all-targets leaves out the tests that `cargo test` does not run by default.
	cargo clippy --locked --workspace --test gate --test api --test node $(with-fuzzer) -- -D warnings
	scripts/shellcheck.sh
	@$(call with-tools,python) ruff check --no-cache tests/consumer/python tests/consumer/brokers
	@$(call with-tools,go-client) && gofmt -d tests/consumer/go | (! grep .) && go vet -C tests/consumer/go
	@$(call with-tools,node-client) check-pubsub-node
	@$(call with-tools,lint) actionlint .github/workflows/*.yaml
	tests/chart/check
	tests/chart/alerts

test-pure: ## Run the tests that need no cluster
	cargo test --locked --workspace

test-gate: ## Test the gate between real Pub/Sub clients and a fake server
	scripts/tools.sh java python go-client node-client >/dev/null
	tests/consumer/build.sh >/dev/null
ifeq ($(FOREWARM_EMULATOR_JAR),)
	cargo test --locked --test gate
	@echo "SKIPPED: the test against Google's Pub/Sub emulator. To run it: gcloud components install pubsub-emulator" >&2
else
	FOREWARM_EMULATOR_JAR="$(FOREWARM_EMULATOR_JAR)" cargo test --locked --test gate -- --include-ignored
endif

test-api: ## Test the operator against a real API server
	scripts/tools.sh clock controllers helm prometheus queues brokers >/dev/null
	cargo test --locked --test api --no-run
	exec tests/cluster/with-api cargo test --locked --offline --test api -- --test-threads=4
	exec tests/cluster/with-api cargo test --locked --offline --test api -- --test-threads=1 --ignored

ifdef CAN_RUN_NODE
test-node: export FOREWARM_IMAGE := $(IMAGE)
test-node: export FOREWARM_IMAGE_TAR := $(CURDIR)/$(IMAGE_TAR)
test-node: export FOREWARM_CHART := $(CURDIR)/$(CHART)
test-node: image chart ## Test the chart and the image on a real node; needs root and Linux
	scripts/tools.sh java >/dev/null
	tests/consumer/build.sh >/dev/null
	cargo test --locked --test node --no-run
	exec tests/cluster/with-node cargo test --locked --offline --test node -- --test-threads=1 --nocapture
else
test-node:
	@printf '%s\n' >&2 '' \
	  '************************************************************************' \
	  '  SKIPPED: the real-node tests. The chart and the image were NOT tested.' \
	  '  They need root on Linux: sudo -E env "PATH=$$PATH" make test-node' \
	  '************************************************************************' ''
	@[ "$${CI:-}" != true ] || { echo 'With CI=true, a skipped level is a failure.' >&2; exit 1; }
endif

# The fakes share the machine with the API server, so they are optimized a little.
bench-fleet: ## Measure the operator with 1,000 and 10,000 policies; needs Linux and 20 minutes. See tests/bench/fleet/main.rs
	cargo build --locked --release --bin forewarm
	cargo rustc --locked --example bench-fleet $(optimized-kit) -- -C opt-level=1
	FOREWARM_AUDIT=false exec tests/cluster/with-api "$(CARGO_TARGET_DIR)/debug/examples/bench-fleet" \
	  "$(CARGO_TARGET_DIR)/release/forewarm"

# The fake shares the machine with the JVMs, so it is optimized a little. Its dependencies need not be.
bench-gate: ## Measure the gate with real JVMs; needs root, Linux and 90 minutes, or ONLY=SCENARIO ROUNDS=N. See tests/bench/gate/main.rs
	$(if $(FOREWARM_GATE_BINARY),,$(build-gate))
	cargo rustc --locked --example bench-gate $(optimized-kit) -- -C opt-level=1
	tests/consumer/build.sh >/dev/null
	FOREWARM_GATE_BINARY="$(or $(FOREWARM_GATE_BINARY),$(CARGO_TARGET_DIR)/release/forewarm-gate)" \
	  exec tests/bench/gate/with-cgroup "$(CARGO_TARGET_DIR)/debug/examples/bench-gate"

bench-sizing: ## Compare the sizing with KEDA's best in the simulator; 15 minutes. See tests/bench/sizing/main.rs
	cargo build --locked --release --bin forewarm
	cargo build --locked --example bench-sizing
	exec "$(CARGO_TARGET_DIR)/debug/examples/bench-sizing" "$(CARGO_TARGET_DIR)/release/forewarm"

bench-surge: export FOREWARM_IMAGE := $(IMAGE)
bench-surge: export FOREWARM_IMAGE_TAR := $(CURDIR)/$(IMAGE_TAR)
bench-surge: image ## Check the simulator against one surge on a real node; needs root, Linux and 7 minutes
	scripts/tools.sh java >/dev/null
	tests/consumer/build.sh >/dev/null
	cargo test --locked --test node --no-run
	tests/cluster/with-node cargo test --locked --offline --test node gate::surge -- --ignored --nocapture || exit 1

soak: ## Look for leaks while policies and pods come and go; needs Linux and 30 minutes. See tests/bench/soak/main.rs
	cargo build --locked --release --bin forewarm
	cargo build --locked --example soak
	FOREWARM_AUDIT=false exec tests/cluster/with-api "$(CARGO_TARGET_DIR)/debug/examples/soak" \
	  "$(CARGO_TARGET_DIR)/release/forewarm"

PARSERS ?= counters stores options frames values traffic observations
FUZZ_SECONDS ?= 120

fuzz: ## Fuzz each of PARSERS for FUZZ_SECONDS; needs a C++ compiler. See tests/fuzz/fuzz.rs
	RUSTC_WORKSPACE_WRAPPER=$(CURDIR)/tests/fuzz/instrument cargo build --locked --example fuzz $(with-fuzzer)
	for parser in $(PARSERS); do \
	  PARSER=$$parser CORPUS="$(CARGO_TARGET_DIR)/fuzz/$$parser" && export PARSER CORPUS && \
	  "$(CARGO_TARGET_DIR)/debug/examples/fuzz" -max_total_time=$(FUZZ_SECONDS) -timeout=10 -verbosity=0 \
	    -print_final_stats=1 -artifact_prefix="$$CORPUS-" "$$CORPUS" || exit 1; \
	done
