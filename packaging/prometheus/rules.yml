groups:
  - name: cgprofd
    rules:
      # CPUs in use. Own figures can be summed over cgroups and hosts.
      - record: cgroup:cgprofd_own_cpu:rate5m
        expr: rate(cgprofd_cgroup_own_cpu_seconds_total[5m])

      # Only for cgroups that run at least 10 million cycles a second. Raw counts of one group cover the
      # same moments, so their ratio needs no estimate.
      - record: cgroup:cgprofd_ipc:ratio5m
        expr: |
          sum without (event) (rate(cgprofd_cgroup_events_total{event="instructions"}[5m]))
          / (sum without (event) (rate(cgprofd_cgroup_events_total{event="cycles"}[5m])) > 1e7)
          unless ignoring (cgroup) cgprofd_ipc_skewed == 1

      # The share of its runnable time that a cgroup waits, if it wants at least 5% of a CPU.
      - record: cgroup:cgprofd_waiting:ratio5m
        expr: |
          rate(cgprofd_cgroup_own_wait_seconds_total[5m])
          / (rate(cgprofd_cgroup_own_wait_seconds_total[5m]) + rate(cgprofd_cgroup_own_cpu_seconds_total[5m]) > 0.05)

      # The mean time to the first byte, for a server that gives at least one reply in ten seconds.
      - record: cgroup:cgprofd_reply_seconds:mean5m
        expr: rate(cgprofd_cgroup_own_reply_seconds_total[5m]) / (rate(cgprofd_cgroup_own_replies_total[5m]) >= 0.1)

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

      - alert: CgroupOomKilled
        expr: increase(cgprofd_cgroup_own_marks_total{kind="oom_kill"}[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "A process of {{ $labels.cgroup }} was killed for lack of memory; cgprofd timeline names the limit"

      # The cache may fill any limit without harm, since the kernel can drop it.
      - alert: CgroupNearMemoryLimit
        expr: cgprofd_cgroup_memory_anon_bytes / cgprofd_cgroup_memory_limit_bytes > 0.9
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Anonymous memory of {{ $labels.cgroup }} fills {{ $value | humanizePercentage }} of its limit"

      # Blocked time and replies have no alert, since what is healthy depends on the service.
      - alert: HostCpuStolen
        expr: rate(cgprofd_system_stolen_seconds_total[5m]) / rate(cgprofd_system_cpu_seconds_total[5m]) > 0.2
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The hypervisor takes {{ $value | humanizePercentage }} of the CPU time of {{ $labels.instance }}"

      # Every host loses a little, so these go by the share of an answer that is affected. In a cgroup
      # namespace, all that runs outside it has no cgroup although nothing is lost.
      - alert: CgprofdLosingDetail
        expr: |
          rate(cgprofd_unattributed_cpu_seconds_total[5m])
          / (rate(cgprofd_system_cpu_seconds_total[5m]) - rate(cgprofd_idle_cpu_seconds_total[5m]) > 0.05) > 0.01
          and sum without (cause) (rate(cgprofd_losses_total{
            cause=~"spill_ring_full|lifecycle_ring_full|unnamed_cgroup|too_many_cgroups|walk_failed|late_move"}[5m])) > 0
        for: 15m
        labels: {severity: warning, detail: cgroups}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the CPU time on {{ $labels.instance }} has no cgroup"
          description: >-
            The cgroups' figures are too low by that much. Give cgprofd more CPU time, or remove unused
            cgroups. cgprofd --dump names the cause.

      - alert: CgprofdLosingDetail
        expr: |
          (sum without (cause) (rate(cgprofd_losses_total{cause=~"wait_untimed"}[5m])) > 10)
          / rate(cgprofd_system_switches_total[5m]) > 0.1
        for: 15m
        labels: {severity: warning, detail: waits}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the waits for a CPU on {{ $labels.instance }} are not timed"
          description: >-
            Wait times are too low. The kernel hid the switch to those tasks, or had no memory to time them.
            See whether the host is short of memory.

      - alert: CgprofdLosingDetail
        expr: |
          sum without (cause) (rate(cgprofd_losses_total{cause=~"sample_dropped|sample_skipped"}[5m]))
          / (rate(cgprofd_samples_total[5m]) > 1) > 0.05
        for: 15m
        labels: {severity: warning, detail: samples}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the samples on {{ $labels.instance }} are lost"
          description: >-
            Profiles lack that part of the CPU time. Give cgprofd more CPU time, or lower --sample-hz.

      - alert: CgprofdLosingDetail
        expr: |
          (sum without (cause) (rate(cgprofd_losses_total{cause=~"blocked_sample_lost"}[5m])) > 1)
          / rate(cgprofd_blocked_samples_total[5m]) > 0.25
        for: 15m
        labels: {severity: warning, detail: blocked_samples}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the samples of blocked threads on {{ $labels.instance }} are lost"
          description: >-
            Profiles of blocked time are incomplete, but its counts are not. Give cgprofd more CPU time, and
            look for a file system that hangs.

      # Long polls and half-closed connections are normal, so reply_given_up and reply_untimed do not count.
      - alert: CgprofdLosingDetail
        expr: |
          (sum without (cause) (rate(cgprofd_losses_total{cause=~"too_many_connections"}[5m])) > 10)
          > 0.1 * rate(cgprofd_system_replies_total[5m])
        for: 15m
        labels: {severity: warning, detail: replies}
        annotations:
          summary: "{{ $labels.instance }} has more TCP connections than cgprofd can follow"
          description: >-
            Many replies are missing from its counts and their mean times. Look for a program that leaks
            connections, or run cgprofd with --no-replies.

      # Other cuts come from the programs themselves, such as those with very deep stacks.
      - alert: CgprofdLosingDetail
        expr: |
          sum without (cause) (rate(cgprofd_losses_total{cause=~"cut_unwinder_down|cut_file_not_read|cut_unknown_mapping"}[5m]))
          / (rate(cgprofd_samples_total[5m]) + rate(cgprofd_blocked_samples_total[5m]) > 1) > 0.1
        for: 15m
        labels: {severity: warning, detail: stacks}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the stacks on {{ $labels.instance }} lack their callers"
          description: >-
            The unwinder is down or behind, or cannot read the programs' files. Read cgprofd's log, and look
            for a file system that hangs.

      - alert: CgprofdLosingDetail
        expr: |
          sum without (cause) (rate(cgprofd_losses_total{cause=~"stalled_seconds"}[5m])) > 0.05
        for: 15m
        labels: {severity: warning, detail: time}
        annotations:
          summary: "cgprofd on {{ $labels.instance }} is stalled for {{ $value | humanizePercentage }} of the time"
          description: >-
            Its history cannot say when things happened within a stall. See that cgprofd gets CPU time, and
            that nothing stops it.

      # These two have no share, and do not happen on a healthy host.
      - alert: CgprofdLosingDetail
        expr: |
          sum without (cause) (rate(cgprofd_losses_total{cause=~"cpu_start_failed|cpu_restarted|counter_read_failed"}[5m])) > 0
        for: 15m
        labels: {severity: warning, detail: cpus}
        annotations:
          summary: "cgprofd on {{ $labels.instance }} keeps failing to count on a CPU"
          description: >-
            What runs there is missing, or may count for another cgroup. Read cgprofd's log and /healthz,
            and see whether something keeps taking CPUs offline.

      - alert: CgprofdLosingDetail
        expr: |
          sum without (cause) (increase(cgprofd_losses_total{cause=~"history_dropped|history_damaged"}[15m])) > 0
        labels: {severity: warning, detail: history}
        annotations:
          summary: "cgprofd on {{ $labels.instance }} has lost a part of its history"
          description: >-
            That time is now a gap. cgprofd's log says whether a file was damaged or there was no room.
            Check the disk, or raise --history-size.

      # Meanwhile the data waits in memory, so a short fault loses nothing.
      - alert: CgprofdNotRecording
        expr: cgprofd_recording == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "cgprofd on {{ $labels.instance }} cannot write its history; its log says why"
