# kubectl apply -k deploy
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [kubernetes.yaml]
images:
  - {name: omnibooth, newName: registry.example/omnibooth, newTag: cpu} # where you pushed the CPU image
configMapGenerator:
  - {name: profile, files: [profile.toml]}
  - {name: nginx, files: [nginx.conf]}
secretGenerator:
  - {name: tls, type: kubernetes.io/tls, files: [tls/tls.crt, tls/tls.key]}
