# `make lint` changes nothing; `make format` rewrites the C and JavaScript files.

CLANG_FORMAT ?= clang-format
CLANG_TIDY ?= clang-tidy
NODE_TOOLS := tests/lint/node_modules
JS_FILES := $(wildcard src/web/*.js tests/support/*.js tests/lint/*.js tests/system/runtimes/programs/*.js tests/bench/*.js \
	tests/drill/programs/*.js)
PRETTIER := $(NODE_TOOLS)/.bin/prettier --log-level=warn --print-width=120 --arrow-parens=avoid

C_FILES := vmlinux.h $(sort $(shell find bpf include packaging src tests -name node_modules -prune -o -name '*.[ch]' -print))
TIDY_BPF := $(addprefix tidy/,$(filter %.bpf.c,$(C_FILES)))
TIDY_HOST := $(addprefix tidy/,$(filter-out %.bpf.c,$(filter %.c,$(C_FILES))))
LINTERS := lint-format lint-includes lint-circles lint-links lint-shell lint-python lint-go lint-scripts lint-web lint-tidy

# Scripts have no extension, so their first line tells the language. $(1) matches the interpreter.
scripts = $(shell find .ci packaging tests tools -name node_modules -prune -o -type f ! -name '*.pyc' -exec awk \
	'/^\043!.*[\/ ]$(1)( |$$)/ { print FILENAME } { nextfile }' {} +)

.PHONY: lint format $(LINTERS) $(TIDY_BPF) $(TIDY_HOST)

lint: $(LINTERS)

format: $(NODE_TOOLS)
	@$(CLANG_FORMAT) -i $(C_FILES)
	@$(PRETTIER) --write $(JS_FILES)

lint-format:
	@$(CLANG_FORMAT) --dry-run -Werror $(C_FILES)

lint-includes:
	@tests/lint/check-includes

lint-circles: $(OBJECTS)
	@tests/lint/check-circles $^

lint-links:
	@tests/lint/check-links

lint-shell: $(BUILD)/packaging/cgprofd.bash
	shellcheck $< $(call scripts,(ba|da)?sh)

lint-python:
	flake8 --extend-exclude=node_modules tests $(filter-out %.py,$(call scripts,python3?))

lint-go:
	cd tests/system/runtimes/programs/go && ! gofmt -d . 2>&1 | grep '' && go vet ./...
	! gofmt -d tests/drill/programs 2>&1 | grep '' && go vet tests/drill/programs/catalog.go

# Java is linted by javac, when a test compiles it.
lint-scripts:
	! ruby -wc tests/system/runtimes/programs/*.rb 2>&1 | grep -vx 'Syntax OK'
	for file in tests/system/runtimes/programs/*.php; do php -l $$file || exit; done

lint-web: $(NODE_TOOLS)
	@$(NODE_TOOLS)/.bin/eslint --config tests/lint/eslint.config.js $(JS_FILES)
	@$(PRETTIER) --check $(JS_FILES)
	$(NODE_TOOLS)/.bin/tsc --project tests/lint

$(NODE_TOOLS): tests/lint/package-lock.json
	npm ci --prefix tests/lint --ignore-scripts --no-audit --no-fund
	@touch $@

lint-tidy: $(TIDY_HOST) $(TIDY_BPF)

# Without carets, clang does not print a count of the warnings that it hid in system headers.
TIDY = @echo "TIDY $<"; $(CLANG_TIDY) --quiet --extra-arg=-fno-caret-diagnostics

$(TIDY_HOST): tidy/%: % | $(SKELETONS)
	$(TIDY) $< -- $(PROJECT_FLAGS) $(CPPFLAGS)

# libbpf declares each helper as an integer that is cast to a function.
$(TIDY_BPF): tidy/%: %
	$(TIDY) --checks=-performance-no-int-to-ptr $< -- $(BPF_FLAGS)
