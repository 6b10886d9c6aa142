rule_files:
  - rules.yml
evaluation_interval: 1m

tests:
  - name: IPC, and its fall
    interval: 1m
    input_series:
      - series: cgprofd_cgroup_estimated_events_total{cgroup="/db",event="cycles"}
        values: 0+60000000000x240
      - series: cgprofd_cgroup_estimated_events_total{cgroup="/db",event="instructions"}
        values: 0+120000000000x199 24000000000000+30000000000x40
      - series: cgprofd_cgroup_estimated_events_total{cgroup="/quiet",event="cycles"}
        values: 0+600x240
      - series: cgprofd_cgroup_estimated_events_total{cgroup="/quiet",event="instructions"}
        values: 0+60x240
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

  - name: lasting losses only
    interval: 1m
    input_series:
      - {series: 'cgprofd_losses_total{cause="spill_ring_full"}', values: 0+9x30}
      - {series: 'cgprofd_losses_total{cause="cpu_restarted"}', values: 0 1+0x29}
      - {series: 'cgprofd_losses_total{cause="cut_no_unwind_rules"}', values: 0+9x30}
      - {series: 'cgprofd_losses_total{cause="history_evicted"}', values: 0+1x30}
      - {series: 'cgprofd_losses_total{cause="history_write_failed"}', values: 0+12x30}
    alert_rule_test:
      - alertname: CgprofdLosingDetail
        eval_time: 20m
        exp_alerts:
          - exp_labels: {cause: spill_ring_full, severity: warning}
            exp_annotations: {summary: "cgprofd keeps losing detail: spill_ring_full"}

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
