# Each target installs what it needs into .venv. On a machine with CUDA: make demo ONNXRUNTIME=gpu
PYTHON ?= python3
ONNXRUNTIME ?= cpu
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/has-train,serve
	$(BIN)/t3a demo

test: .venv/has-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/has-bench
	cd tools && ../$(BIN)/python -m benchmarks $(ARGS)

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --prefer-binary --editable '.[$(ONNXRUNTIME),$*]'
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv
