apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - network-policy.yaml
  - scheduler.yaml
  - workers.yaml
  - train.yaml
images:
  - name: dharm
    newName: registry.example.com/dharm  # Where you pushed the image.
    newTag: "1"  # A new tag for each build, so that all pods run the same one.
