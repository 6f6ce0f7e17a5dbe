apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: resight
resources: [../base]
# Leave out those that you have servers for, and set their addresses in the ConfigMap `resight`.
components: [../components/strimzi, ../components/redis, ../components/keda]
