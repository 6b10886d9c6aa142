# The image under runc, and the DaemonSet before a real API server.

.PHONY: test-containers

test-containers: image workloads
	$(PYTEST) tests/containers $(TESTS)
