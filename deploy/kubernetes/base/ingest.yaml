apiVersion: apps/v1
kind: Deployment
metadata:
  name: ingest
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: ingest}
  template:
    metadata:
      labels: {app.kubernetes.io/component: ingest}
    spec:
      containers:
        - name: resight
          args: [run, ingest]
          env:
            - {name: RESIGHT_KAFKA_USER, value: resight-ingest}
            - name: RESIGHT_KAFKA_PASSWORD
              valueFrom:
                secretKeyRef: {name: resight-ingest, key: password}
          resources:
            requests: {cpu: "500m", memory: 256Mi}
            limits: {memory: 1Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ingest
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: ingest}
