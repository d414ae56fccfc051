# Example rules for the output of `fabricprobe metrics`. alerts-test.yml tests them.
groups:
  - name: fabricprobe
    rules:
      - alert: FabricFault
        expr: fabricprobe_finding_since_timestamp_seconds{level="fault", proven!="false"}
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.cause }} {{ $labels.host }}{{ $labels.link }}{{ $labels.switch }}"
          description: "It has stood since {{ $value | humanizeTimestamp }}. fabricprobe trend tells the rest."

      # A fault that has several suspects gives one series for each, and is one alert.
      - alert: FabricSuspects
        expr: count without (host, adapter, link, switch) (fabricprobe_finding_since_timestamp_seconds{level="fault", proven="false"})
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.cause }}, with {{ $value }} suspects"

      - alert: FabricDecline
        expr: fabricprobe_finding_since_timestamp_seconds{cause="decline"}
        labels:
          severity: warning
        annotations:
          summary: "{{ or $labels.host $labels.link \"The whole fabric\" }} has become slower"

      # Not checked is not healthy.
      - alert: FabricCheckIncomplete
        expr: fabricprobe_run_result{result="incomplete"} == 1
        labels:
          severity: info
        annotations:
          summary: "The last {{ $labels.check }} run found no fault, but did not check everything"

      - alert: FabricCheckStale
        expr: time() - max without (scope) (fabricprobe_run_timestamp_seconds{check="isolate"}) > 36 * 3600
        labels:
          severity: warning
        annotations:
          summary: "The fabric was last checked {{ $value | humanizeDuration }} ago"

      - alert: FabricMetricsMissing
        expr: absent(fabricprobe_run_timestamp_seconds)
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "No node exporter serves the metrics of fabricprobe"
