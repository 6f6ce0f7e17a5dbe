apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [ingest.yaml, detector.yaml, embedder.yaml, matcher.yaml, network.yaml]
labels:
  - pairs: {app.kubernetes.io/name: resight}
    includeSelectors: true
patches:
  - path: pod.yaml
    target: {kind: Deployment|StatefulSet}
configMapGenerator:
  - name: resight
    literals:
      - RESIGHT_KAFKA=kafka-kafka-bootstrap:9093
      - RESIGHT_KAFKA_CA=/kafka/ca.crt
      - RESIGHT_REDIS=redis:6379
      - RESIGHT_PARTITIONS=12
      - RESIGHT_LISTEN=0.0.0.0:50051
      - RESIGHT_TLS_CERT=/tls/tls.crt
      - RESIGHT_TLS_KEY=/tls/tls.key
      - RESIGHT_TLS_CA=/tls/ca.crt
      - RESIGHT_TLS_NAME=resight  # pods call each other by address, which no certificate names
      - RESIGHT_METRICS=0.0.0.0:9464
