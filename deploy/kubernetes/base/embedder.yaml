apiVersion: apps/v1
kind: Deployment
metadata:
  name: embedder
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: embedder}
  template:
    metadata:
      labels: {app.kubernetes.io/component: embedder}
    spec:
      containers:
        - name: resight
          args: [run, embedder]
          env:
            - {name: RESIGHT_KAFKA_USER, value: resight-embedder}
            - name: RESIGHT_KAFKA_PASSWORD
              valueFrom:
                secretKeyRef: {name: resight-embedder, key: password}
          resources:
            requests: {cpu: "500m", memory: 512Mi}
            limits: {memory: 2Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: embedder
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: embedder}
