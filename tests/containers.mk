# Names of containers, the image, the DaemonSet and the dashboard.

.PHONY: test-containers

test-containers: image workloads $(BUILD)/fuse/hang
	$(PYTEST) tests/containers $(TESTS)
