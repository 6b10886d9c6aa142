# The history through kills, bad disks, bad files and a clock that is set.

.PHONY: test-faults

test-faults: all workloads
	$(PYTEST) tests/faults $(TESTS)
