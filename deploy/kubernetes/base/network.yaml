# Any service takes any call, and the matchers answer searches themselves.
apiVersion: v1
kind: Service
metadata:
  name: resight
spec:
  selector: {app.kubernetes.io/component: matcher}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
    - {name: console, port: 50080, targetPort: console}
---
apiVersion: v1
kind: Service
metadata:
  name: matchers
spec:
  clusterIP: None
  selector: {app.kubernetes.io/component: matcher}
  ports: [{name: grpc, port: 50051, targetPort: grpc}]
---
# Only pods that are labelled as clients may reach gRPC and the console, and each needs a token too.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: resight
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: resight}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: resight}
        - podSelector:
            matchLabels: {resight-client: "true"}
      ports: [{port: grpc}, {port: console}]
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports: [{port: metrics}]
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: resight}
      ports: [{port: grpc}]
    - ports: [{port: 9093}, {port: 6379}, {port: 53}, {port: 53, protocol: UDP}]
---
# Narrow this to your cameras' network: whoever may add a camera chooses where ingest connects.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: cameras
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: ingest}
  policyTypes: [Egress]
  egress:
    - to:
        - ipBlock: {cidr: 0.0.0.0/0, except: [169.254.0.0/16]}
      ports: [{port: 554}, {port: 322}, {port: 8554}, {port: 80}, {port: 443}, {port: 8080}]
---
# Narrow this to your receivers: whoever may add a webhook chooses where matchers connect.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: webhooks
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: matcher}
  policyTypes: [Egress]
  egress:
    - to:
        - ipBlock: {cidr: 0.0.0.0/0, except: [169.254.0.0/16]}
      ports: [{port: 443}]
