# Alerts on the metrics of headgate/prometheus and `headgate serve`. List this file under `rule_files`.
groups:
  - name: headgate
    rules:
      # An endpoint with no refusals in the earlier hour has no series there, and `unless` then keeps it.
      # The Prometheus Operator uses the label `endpoint` itself, and ours arrives as `exported_endpoint`.
      # `label_replace` gives it its name back.
      - alert: RateLimitRefusalsJumped
        expr: |
          sum by (job, endpoint) (label_replace(
            sum by (job, endpoint, exported_endpoint) (rate(api_rate_limited_total[5m])) > 1
            unless
            sum by (job, endpoint, exported_endpoint) (rate(api_rate_limited_total[5m]))
              < 3 * sum by (job, endpoint, exported_endpoint) (rate(api_rate_limited_total[1h] offset 15m)),
            "endpoint", "$1", "exported_endpoint", "(.+)"
          ))
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: 429s on {{ $labels.endpoint }} are over three times their usual rate
          description: Look at the most refused clients on the live page, to see whether one client is the cause or the limit is too low.

      - alert: RateLimitChecksSlow
        expr: |
          histogram_quantile(0.99, sum by (job, le) (rate(api_rate_limit_check_duration_seconds_bucket[5m]))) > 0.005
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Over 1% of rate-limit checks take longer than 5 ms
          description: Look at the store's load and network distance, and at the application's event loop.

      # The second half catches a store that keeps failing between scrapes.
      - alert: RateLimitStoreDegraded
        expr: |
          min by (job, instance) (api_rate_limit_store_up) == 0
          or
          sum by (job, instance) (rate(api_rate_limit_decisions_total{degraded="true"}[1m])) > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} is deciding without its store"
          description: Limits are not shared, and rules that fail closed refuse everything. The process's log has the cause.

      # Set the threshold to about 80% of your Redis's maxmemory.
      - alert: RateLimitRedisMemoryHigh
        expr: max by (job) (api_rate_limit_store_used_bytes{store="redis"}) > 1024 ^ 3
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Redis is using {{ $value | humanize1024 }}B
          description: A full Redis refuses writes or evicts counters, and either loosens the limits.
