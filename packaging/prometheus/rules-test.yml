rule_files:
  - rules.yml
evaluation_interval: 1m

tests:
  - name: IPC, and its fall, unless its two events are counted at different moments
    interval: 1m
    input_series:
      - series: cgprofd_cgroup_events_total{cgroup="/db",event="cycles"}
        values: 0+60000000000x240
      - series: cgprofd_cgroup_events_total{cgroup="/db",event="instructions"}
        values: 0+120000000000x199 24000000000000+30000000000x40
      - series: cgprofd_cgroup_events_total{cgroup="/quiet",event="cycles"}
        values: 0+600x240
      - series: cgprofd_cgroup_events_total{cgroup="/quiet",event="instructions"}
        values: 0+60x240
      - {series: cgprofd_ipc_skewed, values: 0+0x240}
      - series: cgprofd_cgroup_events_total{instance="skewed",cgroup="/db",event="cycles"}
        values: 0+60000000000x240
      - series: cgprofd_cgroup_events_total{instance="skewed",cgroup="/db",event="instructions"}
        values: 0+120000000000x199 24000000000000+30000000000x40
      - {series: 'cgprofd_ipc_skewed{instance="skewed"}', values: 1+0x240}
    promql_expr_test:
      - expr: cgroup:cgprofd_ipc:ratio5m
        eval_time: 1h
        exp_samples:
          - {labels: 'cgroup:cgprofd_ipc:ratio5m{cgroup="/db"}', value: 2}
    alert_rule_test:
      - {alertname: CgroupIpcDropped, eval_time: 3h, exp_alerts: []}
      - alertname: CgroupIpcDropped
        eval_time: 230m
        exp_alerts:
          - exp_labels: {cgroup: /db, severity: info}
            exp_annotations: {summary: /db runs at under half its usual IPC}

  - name: waiting, but not of a cgroup that hardly runs
    interval: 1m
    input_series:
      - {series: 'cgprofd_cgroup_own_cpu_seconds_total{cgroup="/web"}', values: 0+30x30}
      - {series: 'cgprofd_cgroup_own_wait_seconds_total{cgroup="/web"}', values: 0+30x30}
      - {series: 'cgprofd_cgroup_own_cpu_seconds_total{cgroup="/cron"}', values: 0+0.5x30}
      - {series: 'cgprofd_cgroup_own_wait_seconds_total{cgroup="/cron"}', values: 0+1x30}
    promql_expr_test:
      - expr: topk(1, cgroup:cgprofd_own_cpu:rate5m)
        eval_time: 20m
        exp_samples:
          - {labels: 'cgroup:cgprofd_own_cpu:rate5m{cgroup="/web"}', value: 0.5}
    alert_rule_test:
      - alertname: CgroupWaitingForCpu
        eval_time: 20m
        exp_alerts:
          - exp_labels: {cgroup: /web, severity: warning}
            exp_annotations: {summary: /web waits for a CPU; cgprofd blame names the cause}

  - name: reply times, but not of a server that is hardly asked
    interval: 1m
    input_series:
      - {series: 'cgprofd_cgroup_own_replies_total{cgroup="/web"}', values: 0+120x10}
      - {series: 'cgprofd_cgroup_own_reply_seconds_total{cgroup="/web"}', values: 0+30x10}
      - {series: 'cgprofd_cgroup_own_replies_total{cgroup="/ssh"}', values: 0+1x10}
      - {series: 'cgprofd_cgroup_own_reply_seconds_total{cgroup="/ssh"}', values: 0+9x10}
    promql_expr_test:
      - expr: cgroup:cgprofd_reply_seconds:mean5m
        eval_time: 10m
        exp_samples:
          - {labels: 'cgroup:cgprofd_reply_seconds:mean5m{cgroup="/web"}', value: 0.25}

  - name: a heap near its limit, but not a cache
    interval: 1m
    input_series:
      - {series: 'cgprofd_cgroup_memory_anon_bytes{cgroup="/leak"}', values: 950+0x10}
      - {series: 'cgprofd_cgroup_memory_limit_bytes{cgroup="/leak"}', values: 1000+0x10}
      - {series: 'cgprofd_cgroup_memory_bytes{cgroup="/db"}', values: 1000+0x10}
      - {series: 'cgprofd_cgroup_memory_anon_bytes{cgroup="/db"}', values: 300+0x10}
      - {series: 'cgprofd_cgroup_memory_limit_bytes{cgroup="/db"}', values: 1000+0x10}
      - {series: 'cgprofd_cgroup_memory_anon_bytes{cgroup="/unlimited"}', values: 5000+0x10}
    alert_rule_test:
      - alertname: CgroupNearMemoryLimit
        eval_time: 10m
        exp_alerts:
          - exp_labels: {cgroup: /leak, severity: warning}
            exp_annotations: {summary: Anonymous memory of /leak fills 95% of its limit}

  - name: steal, but not the little of a healthy guest
    interval: 1m
    input_series:
      - {series: 'cgprofd_system_cpu_seconds_total{instance="crowded"}', values: 0+240x30}
      - {series: 'cgprofd_system_stolen_seconds_total{instance="crowded"}', values: 0+60x30}
      - {series: 'cgprofd_system_cpu_seconds_total{instance="sound"}', values: 0+240x30}
      - {series: 'cgprofd_system_stolen_seconds_total{instance="sound"}', values: 0+12x30}
    alert_rule_test:
      - alertname: HostCpuStolen
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: crowded, severity: warning}
            exp_annotations: {summary: The hypervisor takes 25% of the CPU time of crowded}

  - name: the losses of a healthy host
    interval: 1m
    input_series:
      - {series: 'cgprofd_system_cpu_seconds_total{instance="a"}', values: 0+240x30}
      - {series: 'cgprofd_idle_cpu_seconds_total{instance="a"}', values: 0+140x30}
      - {series: 'cgprofd_unattributed_cpu_seconds_total{instance="a"}', values: 0+0.1x30}
      - {series: 'cgprofd_system_switches_total{instance="a"}', values: 0+60000x30}
      - {series: 'cgprofd_samples_total{instance="a"}', values: 0+2000x30}
      - {series: 'cgprofd_blocked_samples_total{instance="a"}', values: 0+1000x30}
      - {series: 'cgprofd_system_replies_total{instance="a"}', values: 0+60000x30}
      - {series: 'cgprofd_losses_total{instance="a",cause="blocked_sample_lost"}', values: 0+100x30}
      - {series: 'cgprofd_losses_total{instance="a",cause="too_many_connections"}', values: 0+900x30}
      - {series: 'cgprofd_losses_total{instance="a",cause="reply_untimed"}', values: 0+30000x30}
      - {series: 'cgprofd_losses_total{instance="a",cause="reply_given_up"}', values: 0+9000x30}
      - {series: 'cgprofd_losses_total{instance="a",cause="peer_folded"}', values: 0+9000x30}
      - {series: 'cgprofd_losses_total{instance="a",cause="sweep_skipped"}', values: 0+60x30}
      - {series: 'cgprofd_samples_total{instance="quiet"}', values: 0+120x30}
      - {series: 'cgprofd_blocked_samples_total{instance="quiet"}', values: 0+1800x30}
      - {series: 'cgprofd_losses_total{instance="quiet",cause="cut_unknown_mapping"}', values: 0+30x30}
      - {series: 'cgprofd_losses_total{instance="a",cause="wait_untimed"}', values: 0+1800x30}
      - {series: 'cgprofd_losses_total{instance="a",cause="late_move"}', values: 0+2x30}
      - {series: 'cgprofd_losses_total{instance="a",cause="sample_skipped"}', values: 0+20x30}
      - {series: 'cgprofd_losses_total{instance="a",cause="cut_unknown_mapping"}', values: 0+20x30}
      - {series: 'cgprofd_losses_total{instance="a",cause="cut_no_unwind_rules"}', values: 0+900x30}
      - {series: 'cgprofd_losses_total{instance="a",cause="file_unreadable"}', values: 0+9x30}
      - {series: 'cgprofd_losses_total{instance="a",cause="runtime_too_early"}', values: 0+90x30}
      - {series: 'cgprofd_losses_total{instance="a",cause="cpu_restarted"}', values: 0 1+0x29}
      - {series: 'cgprofd_losses_total{instance="a",cause="stalled_seconds"}', values: 0+0x9 20+0x20}
      - {series: 'cgprofd_losses_total{instance="a",cause="sample_evicted"}', values: 0+2000x30}
      - {series: 'cgprofd_losses_total{instance="a",cause="history_evicted"}', values: 0+1x30}
      - {series: 'cgprofd_losses_total{instance="a",cause="history_write_failed"}', values: 0+12x30}
      - {series: 'cgprofd_losses_total{instance="a",cause="connection_dropped"}', values: 0+5x30}
      - {series: 'cgprofd_system_cpu_seconds_total{instance="in_namespace"}', values: 0+240x30}
      - {series: 'cgprofd_idle_cpu_seconds_total{instance="in_namespace"}', values: 0+140x30}
      - {series: 'cgprofd_unattributed_cpu_seconds_total{instance="in_namespace"}', values: 0+90x30}
      - {series: 'cgprofd_losses_total{instance="in_namespace",cause="spill_ring_full"}', values: 0+0x30}
    alert_rule_test:
      - {alertname: CgprofdLosingDetail, eval_time: 20m, exp_alerts: []}

  - name: losses that matter
    interval: 1m
    input_series:
      - {series: 'cgprofd_system_cpu_seconds_total{instance="a"}', values: 0+240x30}
      - {series: 'cgprofd_idle_cpu_seconds_total{instance="a"}', values: 0+140x30}
      - {series: 'cgprofd_unattributed_cpu_seconds_total{instance="a"}', values: 0+30x30}
      - {series: 'cgprofd_system_switches_total{instance="a"}', values: 0+60000x30}
      - {series: 'cgprofd_samples_total{instance="a"}', values: 0+2000x30}
      - {series: 'cgprofd_blocked_samples_total{instance="a"}', values: 0+1000x30}
      - {series: 'cgprofd_system_replies_total{instance="a"}', values: 0+60000x30}
      - {series: 'cgprofd_losses_total{instance="a",cause="blocked_sample_lost"}', values: 0+400x30}
      - {series: 'cgprofd_losses_total{instance="a",cause="too_many_connections"}', values: 0+9000x30}
      - {series: 'cgprofd_losses_total{instance="a",cause="spill_ring_full"}', values: 0+9x30}
      - {series: 'cgprofd_losses_total{instance="a",cause="wait_untimed"}', values: 0+12000x30}
      - {series: 'cgprofd_losses_total{instance="a",cause="sample_dropped"}', values: 0+400x30}
      - {series: 'cgprofd_losses_total{instance="a",cause="sample_skipped"}', values: 0+100x30}
      - {series: 'cgprofd_losses_total{instance="a",cause="cut_unwinder_down"}', values: 0+1500x30}
      - {series: 'cgprofd_losses_total{instance="a",cause="stalled_seconds"}', values: 0+6x30}
      - {series: 'cgprofd_losses_total{instance="a",cause="cpu_start_failed"}', values: 0+1x30}
      - {series: 'cgprofd_losses_total{instance="a",cause="history_damaged"}', values: 0+0x14 1+0x15}
    alert_rule_test:
      - alertname: CgprofdLosingDetail
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning, detail: cgroups}
            exp_annotations:
              summary: 30% of the CPU time on a has no cgroup
              description: >-
                The cgroups' figures are too low by that much. Give cgprofd more CPU time, or remove unused
                cgroups. cgprofd --dump names the cause.
          - exp_labels: {instance: a, severity: warning, detail: waits}
            exp_annotations:
              summary: 20% of the waits for a CPU on a are not timed
              description: >-
                Wait times are too low. The kernel hid the switch to those tasks, or had no memory to time
                them. See whether the host is short of memory.
          - exp_labels: {instance: a, severity: warning, detail: samples}
            exp_annotations:
              summary: 25% of the samples on a are lost
              description: >-
                Profiles lack that part of the CPU time. Give cgprofd more CPU time, or lower --sample-hz.
          - exp_labels: {instance: a, severity: warning, detail: blocked_samples}
            exp_annotations:
              summary: 40% of the samples of blocked threads on a are lost
              description: >-
                Profiles of blocked time are incomplete, but its counts are not. Give cgprofd more CPU time,
                and look for a file system that hangs.
          - exp_labels: {instance: a, severity: warning, detail: replies}
            exp_annotations:
              summary: a has more TCP connections than cgprofd can follow
              description: >-
                Many replies are missing from its counts and their mean times. Look for a program that leaks
                connections, or run cgprofd with --no-replies.
          - exp_labels: {instance: a, severity: warning, detail: stacks}
            exp_annotations:
              summary: 50% of the stacks on a lack their callers
              description: >-
                The unwinder is down or behind, or cannot read the programs' files. Read cgprofd's log, and
                look for a file system that hangs.
          - exp_labels: {instance: a, severity: warning, detail: time}
            exp_annotations:
              summary: cgprofd on a is stalled for 10% of the time
              description: >-
                Its history cannot say when things happened within a stall. See that cgprofd gets CPU time,
                and that nothing stops it.
          - exp_labels: {instance: a, severity: warning, detail: cpus}
            exp_annotations:
              summary: cgprofd on a keeps failing to count on a CPU
              description: >-
                What runs there is missing, or may count for another cgroup. Read cgprofd's log and
                /healthz, and see whether something keeps taking CPUs offline.
          - exp_labels: {instance: a, severity: warning, detail: history}
            exp_annotations:
              summary: cgprofd on a has lost a part of its history
              description: >-
                That time is now a gap. cgprofd's log says whether a file was damaged or there was no room.
                Check the disk, or raise --history-size.

  - name: a lasting fault of the history's disk, until it is mended
    interval: 1m
    input_series:
      - {series: 'cgprofd_recording{instance="full"}', values: 1+0x4 0+0x14 1+0x9}
      - {series: 'cgprofd_recording{instance="brief"}', values: 1+0x9 0+0x2 1+0x16}
      - {series: 'cgprofd_recording{instance="sound"}', values: 1+0x29}
    alert_rule_test:
      - alertname: CgprofdNotRecording
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: full, severity: warning}
            exp_annotations: {summary: cgprofd on full cannot write its history; its log says why}
      - {alertname: CgprofdNotRecording, eval_time: 25m, exp_alerts: []}

  - name: an OOM kill, for ten minutes
    interval: 1m
    input_series:
      - {series: 'cgprofd_cgroup_own_marks_total{cgroup="/api",kind="oom_kill"}', values: _x4 0 1+0x24}
      - {series: 'cgprofd_cgroup_own_marks_total{cgroup="/job",kind="restart"}', values: 0+1x29}
    alert_rule_test:
      - alertname: CgroupOomKilled
        eval_time: 6m
        exp_alerts:
          - exp_labels: {cgroup: /api, kind: oom_kill, severity: warning}
            exp_annotations:
              summary: A process of /api was killed for lack of memory; cgprofd timeline names the limit
      - {alertname: CgroupOomKilled, eval_time: 20m, exp_alerts: []}
