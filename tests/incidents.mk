# Trouble that is caused on real processes, and must be explained afterwards.

.PHONY: test-incidents

test-incidents: all workloads
	$(PYTEST) tests/incidents $(TESTS)
