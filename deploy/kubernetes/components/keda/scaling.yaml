# Offsets are committed with each checkpoint, so even a detector that keeps up shows a lag of up to 60
# messages for each camera. A replica beyond RESIGHT_PARTITIONS would have nothing to do.
apiVersion: v1
kind: ConfigMap
metadata:
  name: resight-scaler
data:
  username: resight-scaler
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: kafka
spec:
  configMapTargetRef:
    - {parameter: username, name: resight-scaler, key: username}
  secretTargetRef:
    - {parameter: password, name: resight-scaler, key: password}
    - {parameter: ca, name: kafka-cluster-ca-cert, key: ca.crt}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: detector
spec:
  scaleTargetRef: {name: detector}
  minReplicaCount: 1
  maxReplicaCount: 12
  triggers:
    - type: kafka
      authenticationRef: {name: kafka}
      metadata:
        bootstrapServers: kafka-kafka-bootstrap.resight.svc:9093
        consumerGroup: resight-detector
        lagThreshold: "400"
        offsetResetPolicy: earliest
        sasl: scram_sha512
        tls: enable
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: embedder
spec:
  scaleTargetRef: {name: embedder}
  minReplicaCount: 1
  maxReplicaCount: 12
  triggers:
    - type: kafka
      authenticationRef: {name: kafka}
      metadata:
        bootstrapServers: kafka-kafka-bootstrap.resight.svc:9093
        consumerGroup: resight-embedder
        lagThreshold: "400"
        offsetResetPolicy: earliest
        sasl: scram_sha512
        tls: enable
