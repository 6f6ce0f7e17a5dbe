apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../cpu]
patches:
  - target: {kind: Deployment, name: detector|embedder}
    patch: |-
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: each
      spec:
        template:
          spec:
            tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
            containers:
              - name: resight
                image: resight:gpu
                resources:
                  limits: {nvidia.com/gpu: 1, memory: 6Gi}
