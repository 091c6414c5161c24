PYTHON ?= python3
# Outside the checkout, pyenv's python3 starts even if pyenv lacks the version in .python-version.
RUN := cd / && $(if $(findstring /,$(PYTHON)),"$(abspath $(PYTHON))",$(PYTHON)) "$(CURDIR)/run.py"
BIN := .venv/bin

.PHONY: demo app gpu lint test-quick test install dev constraints docs schema tagger starters

demo app gpu lint test-quick test:
	@$(RUN) $@

install:
	@$(RUN) install $(EXTRAS)

dev:
	@$(RUN) install dev

constraints: dev
	$(BIN)/uv pip compile pyproject.toml --quiet --upgrade --universal --extra dev --extra cuda \
		--no-annotate --custom-compile-command "make constraints" --output-file constraints.txt

docs: dev
	$(BIN)/python docs/generate_reference.py

schema: dev
	$(BIN)/python -m speechdx.types.schema > sdk/speechdx/result.schema.json

tagger: dev
	SPEECHDX_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/python -m speechdx_training.units

STARTER := $(BIN)/speechdx export --device cpu --threads 1 --set name=starter

starters: dev
	rm -rf build/starters
	$(BIN)/speechdx simulate --task cookie-theft -o build/starters/cookie-theft
	$(STARTER) --corpus build/starters/cookie-theft --run build/starters/cookie-theft.run \
		-o models/speechdx_models/cookie-theft
	$(BIN)/speechdx simulate --task cinderella -o build/starters/cinderella
	$(STARTER) --corpus build/starters/cinderella --run build/starters/cinderella.run \
		--task cinderella --preset small --set folds=0 --set refusals=false \
		-o models/speechdx_models/cinderella
