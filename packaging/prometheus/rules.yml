groups:
  - name: cgprofd
    rules:
      # CPUs in use. Own figures can be summed over cgroups and hosts.
      - record: cgroup:cgprofd_own_cpu:rate5m
        expr: rate(cgprofd_cgroup_own_cpu_seconds_total[5m])

      # Only for cgroups that run at least 10 million cycles a second.
      - record: cgroup:cgprofd_ipc:ratio5m
        expr: |
          sum without (event) (rate(cgprofd_cgroup_estimated_events_total{event="instructions"}[5m]))
          / (sum without (event) (rate(cgprofd_cgroup_estimated_events_total{event="cycles"}[5m])) > 1e7)

      # The share of its runnable time that a cgroup waits, if it wants at least 5% of a CPU.
      - record: cgroup:cgprofd_waiting:ratio5m
        expr: |
          rate(cgprofd_cgroup_own_wait_seconds_total[5m])
          / (rate(cgprofd_cgroup_own_wait_seconds_total[5m]) + rate(cgprofd_cgroup_own_cpu_seconds_total[5m]) > 0.05)

      - alert: CgroupIpcDropped
        expr: cgroup:cgprofd_ipc:ratio5m < 0.5 * avg_over_time(cgroup:cgprofd_ipc:ratio5m[6h])
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.cgroup }} runs at under half its usual IPC"

      - alert: CgroupWaitingForCpu
        expr: cgroup:cgprofd_waiting:ratio5m > 0.25
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.cgroup }} waits for a CPU; cgprofd blame names the cause"

      # A few cut stacks and unreadable files are normal on any host, and so is a history that has
      # reached its size. Failed writes have the next alert.
      - alert: CgprofdLosingDetail
        expr: rate(cgprofd_losses_total{cause!~"cut_.*|file_unreadable|history_evicted|history_write_failed"}[5m]) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "cgprofd keeps losing detail: {{ $labels.cause }}"

      # Meanwhile the data waits in memory, so a short fault loses nothing.
      - alert: CgprofdNotRecording
        expr: cgprofd_recording == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "cgprofd on {{ $labels.instance }} cannot write its history; its log says why"
