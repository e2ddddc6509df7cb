# Run with: promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: refusals alert when they jump or begin, not when they are steady or few
    interval: 1m
    input_series:
      - series: api_rate_limited_total{job="api", endpoint="/jumps", user_tier="free"}
        values: 0+120x90 12000+1200x20
      - series: api_rate_limited_total{job="api", endpoint="/begins", user_tier="free"}
        values: _x90 0+600x20
      - series: api_rate_limited_total{job="api", endpoint="/steady", user_tier="free"}
        values: 0+6000x111
      - series: api_rate_limited_total{job="api", endpoint="/few", user_tier="free"}
        values: 0x90 30+30x20
    alert_rule_test:
      - { eval_time: 90m, alertname: RateLimitRefusalsJumped, exp_alerts: [] }
      - eval_time: 100m
        alertname: RateLimitRefusalsJumped
        exp_alerts:
          - exp_labels: { job: api, endpoint: /jumps, severity: warning }
            exp_annotations:
              summary: 429s on /jumps are over three times their usual rate
              description: &jumped Look at the most refused clients on the live page, to see whether one client is the cause or the limit is too low.
          - exp_labels: { job: api, endpoint: /begins, severity: warning }
            exp_annotations:
              summary: 429s on /begins are over three times their usual rate
              description: *jumped

  - name: under the Prometheus Operator, which sets its own endpoint label, routes stay apart
    interval: 1m
    input_series:
      - series: api_rate_limited_total{job="api", endpoint="http", exported_endpoint="/jumps", user_tier="free"}
        values: 0+120x90 12000+1200x20
      - series: api_rate_limited_total{job="api", endpoint="http", exported_endpoint="/steady", user_tier="free"}
        values: 0+6000x111
    alert_rule_test:
      - eval_time: 100m
        alertname: RateLimitRefusalsJumped
        exp_alerts:
          - exp_labels: { job: api, endpoint: /jumps, severity: warning }
            exp_annotations:
              summary: 429s on /jumps are over three times their usual rate
              description: *jumped

  - name: checks alert when 2% are slow, not when 0.5% are
    interval: 1m
    input_series:
      - { series: 'api_rate_limit_check_duration_seconds_bucket{job="slow", le="0.005"}', values: 0+980x20 }
      - { series: 'api_rate_limit_check_duration_seconds_bucket{job="slow", le="0.01"}', values: 0+1000x20 }
      - { series: 'api_rate_limit_check_duration_seconds_bucket{job="slow", le="+Inf"}', values: 0+1000x20 }
      - { series: 'api_rate_limit_check_duration_seconds_bucket{job="fast", le="0.005"}', values: 0+995x20 }
      - { series: 'api_rate_limit_check_duration_seconds_bucket{job="fast", le="0.01"}', values: 0+1000x20 }
      - { series: 'api_rate_limit_check_duration_seconds_bucket{job="fast", le="+Inf"}', values: 0+1000x20 }
    alert_rule_test:
      - { eval_time: 5m, alertname: RateLimitChecksSlow, exp_alerts: [] }
      - eval_time: 15m
        alertname: RateLimitChecksSlow
        exp_alerts:
          - exp_labels: { job: slow, severity: warning }
            exp_annotations:
              summary: Over 1% of rate-limit checks take longer than 5 ms
              description: Look at the store's load and network distance, and at the application's event loop.

  - name: a store alerts when it stays down or keeps failing, not on a blip, and clears when it is back
    interval: 15s
    input_series:
      - { series: 'api_rate_limit_store_up{job="api", instance="down", store="redis"}', values: 1x7 0x23 1x20 }
      - { series: 'api_rate_limit_store_up{job="api", instance="blip", store="redis"}', values: 1x19 0 1x30 }
      - { series: 'api_rate_limit_store_up{job="api", instance="flaky", store="redis"}', values: 1x50 }
      - series: api_rate_limit_decisions_total{job="api", instance="flaky", rule="api", outcome="allowed", degraded="true"}
        values: 0+5x30 150x20
    alert_rule_test:
      - eval_time: 6m
        alertname: RateLimitStoreDegraded
        exp_alerts:
          - exp_labels: { job: api, instance: down, severity: critical }
            exp_annotations:
              summary: down is deciding without its store
              description: &degraded Limits are not shared, and rules that fail closed refuse everything. The process's log has the cause.
          - exp_labels: { job: api, instance: flaky, severity: critical }
            exp_annotations:
              summary: flaky is deciding without its store
              description: *degraded
      - { eval_time: 11m, alertname: RateLimitStoreDegraded, exp_alerts: [] }

  - name: only Redis's memory alerts, and only above the threshold
    interval: 1m
    input_series:
      - { series: 'api_rate_limit_store_used_bytes{job="full", store="redis"}', values: 2147483648x15 }
      - { series: 'api_rate_limit_store_used_bytes{job="roomy", store="redis"}', values: 536870912x15 }
      - { series: 'api_rate_limit_store_used_bytes{job="local", store="memory"}', values: 2147483648x15 }
    alert_rule_test:
      - eval_time: 12m
        alertname: RateLimitRedisMemoryHigh
        exp_alerts:
          - exp_labels: { job: full, severity: warning }
            exp_annotations:
              summary: Redis is using 2GiB
              description: A full Redis refuses writes or evicts counters, and either loosens the limits.
