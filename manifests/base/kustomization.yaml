apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
  - placeholders.yaml
  - deployment.yaml
  - disruption-budget.yaml
labels:
  - pairs:
      app.kubernetes.io/name: zonal-scheduler
configMapGenerator:
  # Not named like the Lease: kustomize would rewrite the Role's resourceNames.
  - name: zonal-scheduler-config
    namespace: kube-system
    files:
      - config.yaml
