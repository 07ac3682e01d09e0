# One process serves default-scheduler and zonal-scheduler. See docs/operations.md before you apply it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
  - ../../caps
configMapGenerator:
  - name: zonal-scheduler-config
    namespace: kube-system
    behavior: replace
    files:
      - config.yaml
