# An example. Give each plane a job whose name starts with `scanledger`, and list each of its API processes.
global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: scanledger
    authorization:
      credentials_file: metrics.token  # a copy of the one in the home
    static_configs:
      - targets: ["127.0.0.1:8470"]
