# promtool test rules alerts-test.yml
rule_files: [alerts.yml]
evaluation_interval: 5m

tests:
  - name: a fresh, healthy run raises nothing until it is 36 hours old
    interval: 5m
    input_series:
      - {series: 'fabricprobe_run_timestamp_seconds{check="isolate"}', values: 0+0x500}
      - {series: 'fabricprobe_run_result{check="isolate",result="pass"}', values: 1+0x500}
      - {series: 'fabricprobe_run_result{check="isolate",result="incomplete"}', values: 0+0x500}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 35h, exp_samples: []}
    alert_rule_test:
      - alertname: FabricCheckStale
        eval_time: 37h
        exp_alerts:
          - exp_labels: {check: isolate, severity: warning}
            exp_annotations: {summary: The fabric was last checked 1d 13h 0m 0s ago}

  - name: each kind of trouble raises its own alert
    interval: 5m
    input_series:
      - series: 'fabricprobe_finding_since_timestamp_seconds{cause="slow-host",level="fault",proven="true",host="n004"}'
        values: 86400+0x2
      - series: 'fabricprobe_finding_since_timestamp_seconds{cause="slow-link",level="fault",proven="false",link="leaf0:6"}'
        values: 86400+0x2
      - series: 'fabricprobe_finding_since_timestamp_seconds{cause="slow-link",level="fault",proven="false",link="spine1:2"}'
        values: 86400+0x2
      - series: 'fabricprobe_finding_since_timestamp_seconds{cause="decline",level="warning",host="n007"}'
        values: 86400+0x2
      - {series: 'fabricprobe_run_result{check="isolate",result="incomplete"}', values: 1+0x2}
    alert_rule_test:
      - alertname: FabricFault
        eval_time: 5m
        exp_alerts:
          - exp_labels: {cause: slow-host, level: fault, proven: "true", host: n004, severity: critical}
            exp_annotations:
              summary: slow-host n004
              description: It has stood since 1970-01-02 00:00:00 +0000 UTC. fabricprobe trend tells the rest.
      - alertname: FabricSuspects
        eval_time: 5m
        exp_alerts:
          - exp_labels: {cause: slow-link, level: fault, proven: "false", severity: warning}
            exp_annotations: {summary: "slow-link, with 2 suspects"}
      - alertname: FabricDecline
        eval_time: 5m
        exp_alerts:
          - exp_labels: {cause: decline, level: warning, host: n007, severity: warning}
            exp_annotations: {summary: n007 has become slower}
      - alertname: FabricCheckIncomplete
        eval_time: 5m
        exp_alerts:
          - exp_labels: {check: isolate, result: incomplete, severity: info}
            exp_annotations: {summary: "The last isolate run found no fault, but did not check everything"}

  - name: metrics that are gone
    alert_rule_test:
      - alertname: FabricMetricsMissing
        eval_time: 2h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: No node exporter serves the metrics of fabricprobe}
