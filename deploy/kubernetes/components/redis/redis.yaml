# For the Redis operator of OT-CONTAINER-KIT.
apiVersion: redis.redis.opstreelabs.in/v1beta2
kind: Redis
metadata:
  name: redis
spec:
  podSecurityContext: {runAsUser: 1000, fsGroup: 1000}
  kubernetesConfig:
    image: quay.io/opstree/redis:v7.0.15
    redisSecret: {name: resight-redis, key: password}
  redisConfig: {additionalRedisConfig: redis-persistence}
  storage:
    volumeClaimTemplate:
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: redis-persistence
data:
  redis-additional.conf: |
    appendonly yes
    maxmemory-policy noeviction
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: redis
spec:
  podSelector:
    matchLabels: {app: redis}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: resight}
