CARGO ?= cargo
# What a cluster with Vault is made of. Tests fetch anything else when they first need it.
SERVERS = etcd kube-apiserver kube-controller-manager vault helm kubectl
# The Cargo profile of the binary in the image: release or dev.
PROFILE ?= release
BUILT = $(or $(CARGO_TARGET_DIR),target)/$(if $(filter dev,$(PROFILE)),debug,$(PROFILE))
IMAGE ?= secretsource:$(shell sed -n 's/^appVersion: //p' charts/secretsource/Chart.yaml)
IMAGE_ARCHIVE ?= target/secretsource-image.tar
PROMTOOL ?= promtool
AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: image test-node test-alerts deny
.PHONY: bench bench-smoke test demo playground lint crds servers releases

# Optimising the simulation saves more time than it takes.
test: servers releases ## Unit, property and end-to-end tests
	$(CARGO) test --locked --lib --config profile.test.package.secretsource.opt-level=2
	$(CARGO) test --locked --test e2e

demo playground: servers ## Watch a CA rotate under load; or keep a cluster and Vault running
	$(CARGO) build --locked --bin secretsource --example demo
	@$(CARGO) run --locked --quiet --example demo -- $@

bench: servers ## Speed and memory at scale; PARTS="restore soak" picks some
	$(CARGO) build --locked --release --bin secretsource --example scale
	$(CARGO) run --locked --release --quiet --example scale -- $(PARTS)

bench-smoke: servers releases ## The same at a small size, asserting its counts
	$(CARGO) build --locked --bin secretsource --example scale
	$(CARGO) run --locked --quiet --example scale -- --smoke

lint: ## Formatting, Clippy, ShellCheck and actionlint
	$(CARGO) fmt --check
	$(CARGO) clippy --locked --all-targets -- -D warnings
	git grep -lE '^#!/(usr/)?bin/(env )?(ba)?sh' -- .ci packaging scripts tests | xargs "$$(scripts/tool shellcheck)" -x -a
	"$$(scripts/tool actionlint)" -shellcheck "$$(scripts/tool shellcheck)"

deny: ## Banned crates, licences and sources
	"$$(scripts/tool cargo-deny)" --locked check bans licenses sources

image: ## An OCI image archive, made without Docker
	$(CARGO) build --locked --profile $(PROFILE) --bin secretsource
	packaging/image.sh $(BUILT)/secretsource $(IMAGE) $(IMAGE_ARCHIVE)

test-node: ## The chart and the image under a real kubelet; needs root and containerd
	$(CARGO) build --locked --profile $(PROFILE) --bin secretsource --example node-webhook
	$(AS_ROOT) tests/node/run.sh $(BUILT)/secretsource $(BUILT)/examples/node-webhook

test-alerts: ## The alert rules; needs promtool
	$(PROMTOOL) test rules tests/alerts.yaml

# The chart holds a copy, because Flux drops a symbolic link when it takes a chart from git.
crds: ## Regenerate crds/, the chart's copy and schemas/ from the Rust types
	$(CARGO) run --locked --quiet -- crds --out crds
	$(CARGO) run --locked --quiet -- crds --out schemas --json-schemas
	cp crds/*.yaml charts/secretsource/files/crds/

servers:
	@scripts/tool $(SERVERS) > /dev/null

# The upgrade tests run every released binary. Those are built after the tests, whose dependencies they reuse.
releases:
	$(CARGO) test --locked --test e2e --no-run
	@CARGO="$(CARGO)" scripts/releases > /dev/null
