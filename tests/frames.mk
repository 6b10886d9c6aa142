# What frames are called: with Debian's compilers and runtimes, and with conda-forge's versions.

.PHONY: test-frames test-runtimes

test-frames: all workloads
	$(PYTEST) tests/frames $(TESTS)

test-runtimes: all workloads cross-arm64
	$(PYTEST) tests/runtimes $(TESTS)
