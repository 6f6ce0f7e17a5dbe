apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: matcher
spec:
  serviceName: matchers
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/component: matcher}
  template:
    metadata:
      labels: {app.kubernetes.io/component: matcher}
    spec:
      containers:
        - name: resight
          args: [run, matcher]
          ports:
            - {name: console, containerPort: 50080}
          env:
            - {name: RESIGHT_CONSOLE, value: "0.0.0.0:50080"}
            - {name: RESIGHT_KAFKA_USER, value: resight-matcher}
            - name: RESIGHT_KAFKA_PASSWORD
              valueFrom:
                secretKeyRef: {name: resight-matcher, key: password}
          resources:
            requests: {cpu: "500m", memory: 512Mi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: shard, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: shard}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 100Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: matcher
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: matcher}
