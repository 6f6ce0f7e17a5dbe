PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
UV := $(or $(shell command -v uv),$(BIN)/uv)
NATIVE := pyproject.toml setup.py $(shell find kernels/csrc -type f)
PROTOC := PATH="$(abspath $(BIN)):$$PATH" python -m grpc_tools.protoc -Iprotos
TOOLS := buf grpcurl redis-server mediamtx kubernetes-client kubernetes-server etcd docker-compose prometheus
GENERATED ?= services
export PATH := $(CURDIR)/.tools/bin:$(PATH)

# Bytecode halves a command's start, and Python does not write its own under PYTHONDONTWRITEBYTECODE.
install = $(UV) pip install --python $(BIN)/python --compile-bytecode --reinstall-package resight -e $1 \
	&& $(BIN)/python -m compileall -q services trainer

.PHONY: demo cluster test lint protos chromium

demo: .venv/installed
	$(BIN)/python examples/get_pets.py demo
	$(BIN)/resight index demo/pets.avi --fps 7 --data demo/gallery
	$(BIN)/resight search demo/query.jpg --top 5 --all --sheet demo/matches.jpg --data demo/gallery

cluster: .venv/installed .tools/kafka
	$(BIN)/python examples/get_pets.py demo
	$(BIN)/python -m deploy.local demo

test: .venv/installed-dev .tools/kafka chromium
	$(BIN)/pytest $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

protos:
	$(PROTOC) --python_out=$(GENERATED) --pyi_out=$(GENERATED) protos/resight/v1/*.proto
	$(PROTOC) --grpc_python_out=$(GENERATED) --mypy_grpc_out=quiet:$(GENERATED) \
		$$(grep -l '^service ' protos/resight/v1/*.proto)

.venv/installed: $(NATIVE) | $(BIN)/python
	$(call install,.)
	touch $@

.venv/installed-dev: $(NATIVE) | $(BIN)/python
	$(call install,'.[dev]')
	touch $@ .venv/installed

$(BIN)/python:
ifeq ($(UV),$(BIN)/uv)
	$(PYTHON) -m venv .venv && $(BIN)/pip install --quiet uv || { rm -rf .venv; exit 1; }
else
	$(UV) venv --python $(PYTHON) .venv
endif

# Without micromamba, the tests that need these tools use those on PATH, or skip.
.tools/bin:
	if command -v micromamba; then micromamba create -q -y -p "$(CURDIR)/.tools" -c conda-forge $(TOOLS); fi

# It is a system package, so only root on Debian gets it this way, as in CI. Its tests skip without it.
chromium:
	-command -v chromium || [ "$$(id -u)" != 0 ] || ! grep -qs '^ID=debian' /etc/os-release || { apt-get -qq update \
		&& DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends chromium fonts-dejavu-core; }

.tools/kafka: | .tools/bin
	if command -v mvn; then mvn -q -B -f deploy/local/pom.xml dependency:copy-dependencies \
		-DoutputDirectory="$(CURDIR)/$@"; fi
