apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- install.yaml
# No image is published. Name the one that you built here, or in an overlay.
images:
- name: berth
  newName: berth
