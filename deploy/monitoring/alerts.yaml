groups:
  - name: resight
    rules:
      - alert: ResightMessagesExpired
        expr: increase(resight_expired_messages_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Kafka dropped messages of {{ $labels.topic }} before they were read."
      - alert: ResightSearchesIncomplete
        expr: increase(resight_incomplete_searches_total[5m]) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "A shard is down or catching up."
      - alert: ResightServersUnreachable
        expr: increase(resight_outages_total[2m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is waiting for Kafka, Redis or a shard."
      - alert: ResightCameraUnhealthy
        expr: resight_camera_healthy == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.camera }} sends no video."
      - alert: ResightFramesSkipped
        expr: increase(resight_skipped_frames_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.stage }} skipped video of {{ $labels.camera }}."
      - alert: ResightLiveVideoBehind
        expr: max(resight_lag_seconds{topic="frames"}) > 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The detectors cannot keep up; add a replica."
      - alert: ResightWebhookFailing
        expr: sum(increase(resight_webhook_failures_total[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A webhook is not taking its alerts; see `resight webhook list`."
      - alert: ResightMessagesRejected
        expr: increase(resight_rejected_messages_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Unusable messages of {{ $labels.topic }} were set aside."
