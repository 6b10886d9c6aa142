# A complete Prometheus configuration. Each host runs cgprofd with --listen.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: cgprofd
    static_configs:
      - targets: ["localhost:9464"]
