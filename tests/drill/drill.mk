# `make drill`, which docs/drill.md describes.

.PHONY: drill

DRILL_PROGRAMS := $(addprefix $(BUILD)/drill/,catalog-1/catalog catalog-2/catalog Ranking.class) $(BUILD)/workloads/work

drill: $(if $(CGPROFD),,all) $(if $(filter score,$(DRILL)),,$(DRILL_PROGRAMS))
	@BUILD=$(abspath $(BUILD)) PYTHONPATH=$(SUPPORT) $(PYTHON) -B tests/drill/drill.py $(DRILL) \
		--seeds $(SEEDS) --faults $(FAULTS) --recordings $(RECORDINGS) $(if $(CGPROFD),--program $(CGPROFD)) \
		$(if $(QUIET_MINUTES),--quiet-minutes $(QUIET_MINUTES)) $(if $(ALL),--all)

$(BUILD)/drill/catalog-%/catalog: tests/drill/programs/catalog.go
	go build -ldflags='-X main.release=$*' -o $@ $<

$(BUILD)/drill/Ranking.class: tests/drill/programs/Ranking.java
	javac -Xlint:all -Werror -d $(@D) $<
