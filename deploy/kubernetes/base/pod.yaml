# What the four workloads share.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: each
spec:
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # they would make variables of the form RESIGHT_PORT
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: resight
          image: resight:cpu
          envFrom:
            - configMapRef: {name: resight}
          env:
            - name: RESIGHT_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: RESIGHT_ADVERTISE
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - name: RESIGHT_REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: resight-redis, key: password}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9464}
          # The plain port needs no token and answers from the start, so a pod that compiles its engine or
          # waits for Kafka is not killed.
          readinessProbe:
            httpGet: {path: /ready, port: metrics}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /health, port: metrics}
            timeoutSeconds: 10
            failureThreshold: 6
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: cache, mountPath: /cache}
            - {name: tmp, mountPath: /tmp}
            - {name: kafka-ca, mountPath: /kafka, readOnly: true}
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - name: tls
          secret: {secretName: resight-tls, defaultMode: 0440}
        - name: kafka-ca
          secret:
            secretName: kafka-cluster-ca-cert
            items: [{key: ca.crt, path: ca.crt}]
