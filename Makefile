# Each target installs what it needs into .venv. On a machine with CUDA: make demo ONNXRUNTIME=gpu
PYTHON ?= python3
ONNXRUNTIME ?= cpu
DEVICE ?= cuda
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench gpu-check

demo: $(VENV)/has-train,serve
	$(BIN)/t3a demo

test: $(VENV)/has-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/has-bench
	cd tools && ../$(BIN)/python -m benchmarks $(ARGS)

# The GPU's onnxruntime gets an environment of its own, since it would overwrite the CPU's. With CUDA 12's driver, see
# docs/devices.md. DEVICE=cpu lets the CPU stand in.
gpu-check: GPU_VENV = $(VENV)$(if $(filter cuda,$(DEVICE)),/gpu)
gpu-check:
ifeq ($(DEVICE),cuda)
	@nvidia-smi -L || { echo "error: gpu-check needs an NVIDIA GPU. To try it on the CPU: make gpu-check DEVICE=cpu"; exit 1; }
endif
	$(MAKE) $(GPU_VENV)/has-train VENV=$(GPU_VENV) ONNXRUNTIME=$(if $(filter cuda,$(DEVICE)),$(ONNXRUNTIME:cpu=gpu),$(ONNXRUNTIME))
	cd tools && ../$(GPU_VENV)/bin/python -m benchmarks.gpu --device $(DEVICE) $(ARGS)

$(VENV)/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --prefer-binary --editable '.[$(ONNXRUNTIME),$*]'
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
