PYTHON ?= python3
PRESET ?= paper
# Further settings, such as ARGS="experiment=km_hard,fisher workers=4"
ARGS ?=

BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint requirements.lock
TABLES := table1 waf-table1 waf-table2 waf-table3
# Some machines set these, which pins BLAS to a slower kernel.
FULL_SPEED := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE
RUN := $(FULL_SPEED) $(BIN)/bovw run

.PHONY: demo setup setup-vlfeat setup-pretrained test test-lowest lint reproduce-all $(TABLES:%=reproduce-%) controls readings best pretrained report benchmark lock
.NOTPARALLEL:

demo: setup
	$(BIN)/bovw demo $(ARGS)

setup: .venv/installed

.venv/installed: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(None if (3, 11, 4) <= sys.version_info < (3, 14) else "bovw needs Python 3.11.4 to 3.13: try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(PIP) --editable '.[dev]'
	touch $@

# cyvlfeat has no wheel. It needs a C compiler and VLFeat (Debian: libvlfeat-dev; conda-forge: vlfeat).
setup-vlfeat: setup
	$(PIP) cython setuptools wheel
	$(PIP) --no-build-isolation cyvlfeat==0.7.1

setup-pretrained: setup
	$(PIP) --editable '.[pretrained]'

test: setup
	$(BIN)/python -m pytest --numprocesses 2 --dist worksteal $(ARGS)

test-lowest:
	uv venv --quiet --clear --seed --python $(PYTHON) .venv-lowest
	uv pip install --quiet --python .venv-lowest --resolution lowest-direct --editable '.[dev]'
	.venv-lowest/bin/python -m pytest --numprocesses 2 $(ARGS)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

$(TABLES:%=reproduce-%): reproduce-%: setup
	$(FULL_SPEED) $(BIN)/bovw reproduce $* preset=$(PRESET) $(ARGS)

reproduce-all: $(TABLES:%=reproduce-%)

# Further seeds of the tables' runs, and the controls that separate the causes of their gains.
controls: setup
	$(RUN) -m search=shortlist seed=1,2 experiment=km_hard,km_soft,pkm_hard,pkm_hard_density,km_vlad output=results/controls/paper
	$(RUN) -m seed=1,2 experiment=fisher output=results/controls/fisher
	$(RUN) -m search=shortlist svm.in_bytes=true seed=1,2 experiment=super_vector output=results/controls/super_vector
	$(RUN) -m search=shortlist search.neighbours=1 svm.in_bytes=true seed=1,2 \
		experiment=pkm_tailored_hard_density output=results/controls/tailored_pkm
	$(RUN) -m search=shortlist svm.in_bytes=true seed=1 \
		experiment=pac_tailored_hard_density,pac_tailored_soft_density output=results/controls/tailored_pac
	$(RUN) -m search=shortlist search.neighbours=1 svm.in_bytes=true projection.in_bytes=true seed=1,2 \
		experiment=pac_tailored_vlad output=results/controls/tailored_vlad
	$(RUN) -m search=shortlist svm.in_bytes=true seed=0,1,2 experiment=km_hard_density,km_balanced_hard,pac_hard_density \
		output=results/controls/causes
	$(RUN) -m search=shortlist search.neighbours=1 svm.in_bytes=true seed=0,1,2 preset=quick \
		experiment=km_hard_density,km_tailored_hard_density output=results/controls/tailored
	$(RUN) -m experiment=llc seed=1,2 output=results/controls/unpruned
	$(RUN) -m experiment=llc seed=1,2 pruning=waf pruning.control=null,random,fresh output=results/controls/pruned
	$(RUN) -m experiment=llc seed=0,1,2 pruning=waf pruning.control=faint,strong output=results/controls/dropped-voc2007
	$(RUN) -m experiment=vq,llc dataset=caltech101 pruning=waf pruning.control=faint,strong output=results/controls/dropped-caltech101

# The other readings of the papers, on validation images.
readings: setup
	for table in purity waf waf-caltech101 waf-scene15 fisher; do $(FULL_SPEED) $(BIN)/bovw reproduce readings-$$table || exit; done

best: setup
	for set in voc2007 caltech101 scene15; do $(RUN) experiment=best dataset=$$set output=results/best/$$set || exit; done
	$(RUN) -m sweep=ingredients preset=quick output=results/best/ingredients
	rm results/best/ingredients/*/scores.npz

# The second half asks whether the papers' methods help on a network's patch tokens.
TOKENS := seed=0,1,2 features=network features.side=280 image.rows=null image.area=250000 \
	sample.size=100000 codebook.size=1024 pyramid=none
pretrained: setup-pretrained
	for set in voc2007 caltech101 scene15; do $(RUN) experiment=pretrained dataset=$$set output=results/pretrained/$$set || exit; done
	$(RUN) -m $(TOKENS) experiment=km_hard,km_hard_density,pkm_hard,pkm_hard_density output=results/pretrained/purity
	$(RUN) -m $(TOKENS) experiment=llc svm.C=1 pruning=none,waf output=results/pretrained/pruning
	$(RUN) -m $(TOKENS) experiment=llc svm.C=1 pruning=waf pruning.size=512 pruning.control=null,random output=results/pretrained/halved

report: setup
	$(BIN)/bovw report
	$(BIN)/python scripts/readme_plot.py

benchmark: setup-vlfeat setup-pretrained
	$(PIP) --editable '.[peers]'
	$(FULL_SPEED) $(BIN)/python -m scripts.benchmark $(ARGS)

# Without the extra `pretrained`, so that each machine keeps the build of torch that suits it.
lock:
	uv pip compile pyproject.toml --universal --extra dev --extra peers --no-header --no-annotate --output-file requirements.lock
