# The freshness objective: 99% of the standard lane's jobs are promoted within 15 minutes.
# docs/runbook.md has the action for each alert.
#
# Every API process serves the same figures, so each rule first takes the `max` over them.

groups:
  - name: scanledger-freshness
    interval: 1m  # the burn alerts count late jobs from one sample a minute
    rules:
      # A tenant that has just been resumed has old jobs through nobody's fault, so it gets an hour.
      - record: tenant:scanledger_excused:max1h
        expr: max by (region, tenant) (max_over_time(scanledger_tenant_paused[1h])) == 1

      - record: tenant:scanledger_oldest_job_age_seconds:max
        expr: |
          max by (region, tenant) (scanledger_oldest_job_age_seconds{lane="standard"})
          unless tenant:scanledger_excused:max1h

      - record: tenant:scanledger_promotions:rate5m
        expr: |
          max by (region, tenant) (rate(scanledger_promotion_lag_seconds_count{lane="standard"}[5m]))
          unless tenant:scanledger_excused:max1h

      - record: region:scanledger_promotions:rate5m
        expr: sum by (region) (tenant:scanledger_promotions:rate5m)

      - record: region:scanledger_late_promotions:rate5m
        expr: |
          sum by (region) (
            tenant:scanledger_promotions:rate5m
            - max by (region, tenant) (
              rate(scanledger_promotion_lag_seconds_bucket{lane="standard", le="900.0"}[5m])
            )
          )

      - alert: ScanledgerJobsAreOld
        expr: tenant:scanledger_oldest_job_age_seconds:max > 900
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A job of {{ $labels.tenant }} has been under way for over 15 minutes.

      - alert: ScanledgerJobsAreOld
        expr: tenant:scanledger_oldest_job_age_seconds:max > 2700
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: A job of {{ $labels.tenant }} has been under way for over 45 minutes.

      # Each pairs a long window, which shows that it matters, with a short one, which shows that it goes on.
      # The last line asks for five late jobs or more, so that one long document on a quiet day wakes nobody.
      - alert: ScanledgerFreshnessBurn
        expr: |
          sum_over_time(region:scanledger_late_promotions:rate5m[6h])
            > 6 * 0.01 * sum_over_time(region:scanledger_promotions:rate5m[6h])
          and sum_over_time(region:scanledger_late_promotions:rate5m[30m])
            > 6 * 0.01 * sum_over_time(region:scanledger_promotions:rate5m[30m])
          and sum_over_time(region:scanledger_late_promotions:rate5m[6h]) * 60 >= 5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Over 6% of the last six hours' promotions missed the freshness objective.

      - alert: ScanledgerFreshnessBurn
        expr: |
          sum_over_time(region:scanledger_late_promotions:rate5m[1h])
            > 14.4 * 0.01 * sum_over_time(region:scanledger_promotions:rate5m[1h])
          and region:scanledger_late_promotions:rate5m > 14.4 * 0.01 * region:scanledger_promotions:rate5m
          and sum_over_time(region:scanledger_late_promotions:rate5m[1h]) * 60 >= 5
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Over 14% of the last hour's promotions missed the freshness objective.

      - alert: ScanledgerSubmissionsStuck
        expr: |
          max by (region, tenant) (scanledger_submissions_waiting) > 0
          unless max by (region, tenant) (increase(scanledger_jobs_accepted_total[10m])) > 0
          unless max by (region, tenant) (delta(scanledger_submissions_waiting[10m])) < 0
          unless max by (region, tenant) (scanledger_tenant_paused) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Submissions of {{ $labels.tenant }} wait on their topic, and none is admitted.

  - name: scanledger-work
    rules:
      - record: stage:scanledger_leases:increase10m
        expr: max by (region, stage) (increase(scanledger_leases_total[10m]))

      - record: stage:scanledger_retries:increase10m
        expr: sum by (region, stage) (max by (region, stage, reason) (increase(scanledger_retries_total[10m])))

      - record: stage:scanledger_leases_expired:increase10m
        expr: max by (region, stage) (increase(scanledger_leases_expired_total[10m]))

      - alert: ScanledgerRetryStorm
        expr: stage:scanledger_retries:increase10m >= 20 > 0.2 * stage:scanledger_leases:increase10m
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Over a fifth of the attempts to {{ $labels.stage }} fail.

      - alert: ScanledgerLeasesExpiring
        expr: stage:scanledger_leases_expired:increase10m >= 10 > 0.1 * stage:scanledger_leases:increase10m
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over a tenth of the leases to {{ $labels.stage }} run out.

      - alert: ScanledgerLeaseStarvation
        expr: |
          max by (region, stage) (scanledger_queue_age_seconds{stage!="dispose"}) > 300
          unless max by (region, stage) (increase(scanledger_leases_total[5m])) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Tasks to {{ $labels.stage }} are due, and no worker takes a lease.

      - alert: ScanledgerIdentityConflicts
        expr: max by (region, tenant) (increase(scanledger_identity_conflicts_total[1h])) >= 10
        labels: { severity: warning }
        annotations:
          summary: A publisher of {{ $labels.tenant }} keeps sending other content for accepted revisions.

      - alert: ScanledgerReviewIsDue
        expr: min by (region, tenant) (scanledger_review_time_left_seconds) < 4 * 3600
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A review of {{ $labels.tenant }} has under four hours left.

      - alert: ScanledgerReviewIsDue
        expr: max by (region, tenant) (scanledger_reviews_overdue) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: A review of {{ $labels.tenant }} is past its deadline.

  - name: scanledger-custody
    rules:
      - alert: ScanledgerDeletionIsOverdue
        expr: max by (region) (scanledger_overdue_expiry_seconds) > 3600
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A copy is still stored an hour after it expired.

      - alert: ScanledgerDeletionIsOverdue
        expr: max by (region) (scanledger_overdue_expiry_seconds) > 86400
        for: 1h
        labels: { severity: critical }
        annotations:
          summary: A copy is still stored a day after it expired.

      - alert: ScanledgerErasureIsStalled
        expr: |
          max by (region) (scanledger_oldest_erasure_age_seconds) > 3600
          or max by (region) (scanledger_stalled_deletions) > 0
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: An erasure that nothing blocks does not end, or the store refuses to delete.

      - alert: ScanledgerAuditLag
        expr: max by (region) (scanledger_seal_lag_seconds) > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Records have gone unsealed for over five minutes.

      - alert: ScanledgerAuditLag
        expr: max by (region) (scanledger_seal_lag_seconds) > 3600
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Records have gone unsealed for over an hour.

  - name: scanledger-plane
    rules:
      - alert: ScanledgerPartitionHalted
        expr: max by (region) (scanledger_halted_partitions) > 0
        labels: { severity: critical }
        annotations:
          summary: A partition of the log is halted at a record that cannot be read.

      - alert: ScanledgerProjectionLag
        expr: |
          max by (region) (scanledger_projection_lag_records) > 10000
          or (
            max by (region) (scanledger_projection_lag_records) > 0
            unless max by (region) (increase(scanledger_projected_records_total[3m])) > 0
          )
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: The projector is far behind the log, or has stopped.

      - alert: ScanledgerRecordsSkipped
        expr: max by (region) (increase(scanledger_undecodable_records_total[1h])) > 0
        labels: { severity: warning }
        annotations:
          summary: A record on a submissions or work topic could not be decoded.

      - alert: ScanledgerDiskIsFilling
        expr: scanledger_disk_free_bytes / scanledger_disk_size_bytes < 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Under a tenth of the spool's disk is free at {{ $labels.instance }}.

      - alert: ScanledgerKafkaIsDown
        expr: max by (region) (scanledger_kafka_up) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No API process can reach Kafka.

      - alert: ScanledgerIsDown
        expr: max by (job) (up{job=~"scanledger.*"}) == 0 or absent(up{job=~"scanledger.*"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No API process serves metrics, so no other alert can fire.
