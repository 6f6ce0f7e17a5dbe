apiVersion: apps/v1
kind: Deployment
metadata:
  name: detector
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: detector}
  template:
    metadata:
      labels: {app.kubernetes.io/component: detector}
    spec:
      containers:
        - name: resight
          args: [run, detector]
          env:
            - {name: RESIGHT_KAFKA_USER, value: resight-detector}
            - name: RESIGHT_KAFKA_PASSWORD
              valueFrom:
                secretKeyRef: {name: resight-detector, key: password}
          resources:
            requests: {cpu: "2", memory: 1Gi}
            limits: {memory: 3Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: detector
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: detector}
