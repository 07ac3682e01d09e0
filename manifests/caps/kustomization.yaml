# Needs MutatingAdmissionPolicy, which every API server from 1.36 on serves.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - policy.yaml
