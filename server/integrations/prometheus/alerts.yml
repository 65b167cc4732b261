groups:
  - name: purgeboard
    rules:
      - alert: PurgeboardOldContentStillServed
        expr: max(purgeboard_still_served_receipts) > 0
        labels: {severity: page}
        annotations: {summary: "Probes found purged content. See purgeboard busts --state still_served"}
      - alert: PurgeboardBustUnconfirmed
        expr: max(purgeboard_oldest_unsettled_seconds) > 60
        labels: {severity: page}
        annotations: {summary: "A bust has not been confirmed for a minute. See purgeboard busts --state partial"}
      - alert: PurgeboardHalted
        expr: purgeboard_halted == 1
        labels: {severity: page}
        annotations: {summary: "{{ $labels.instance }} cannot follow the ledger, and stores no page"}
      - alert: PurgeboardTaskFailing
        expr: purgeboard_task_up == 0 or increase(purgeboard_task_failures_total[10m]) > 3
        for: 1m
        labels: {severity: page}
        annotations: {summary: "The task {{ $labels.task }} keeps failing on {{ $labels.instance }}. See its log"}
      - alert: PurgeboardDependencyDown
        expr: purgeboard_dependency_up == 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} cannot use its {{ $labels.dependency }} {{ $labels.target }}"}
      - alert: PurgeboardReplicaSilent
        expr: max(purgeboard_silent_replicas) > 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "A silent replica holds up receipts. Start it, or attest that it is stopped"}
      - alert: PurgeboardRequestsFailing
        expr: >
          sum by (site) (rate(purgeboard_requests_total{served="error"}[5m]))
          / sum by (site) (rate(purgeboard_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: page}
        annotations: {summary: "Over 5% of the requests to {{ $labels.site }} fail"}
