# Placeholders are pods that never run. They tell the default scheduler and autoscalers what only we can see.
apiVersion: v1
kind: Namespace
metadata:
  name: zonal-scheduler-placeholders
  labels:
    app.kubernetes.io/name: zonal-scheduler
    pod-security.kubernetes.io/enforce: restricted
---
# The scheduler makes up to 500. The rest is for those that are being replaced.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: zonal-scheduler
  namespace: zonal-scheduler-placeholders
  labels:
    app.kubernetes.io/name: zonal-scheduler
spec:
  hard:
    pods: "600"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: zonal-scheduler:placeholders
  namespace: zonal-scheduler-placeholders
  labels:
    app.kubernetes.io/name: zonal-scheduler
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
  # An autoscaler declines with an Event.
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
  # A Job without pods owns the placeholders, and expires with them when no scheduler renews it.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, get, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: zonal-scheduler:placeholders
  namespace: zonal-scheduler-placeholders
  labels:
    app.kubernetes.io/name: zonal-scheduler
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: zonal-scheduler:placeholders
subjects:
  - kind: ServiceAccount
    name: zonal-scheduler
    namespace: kube-system
---
# Cluster Autoscaler is found by its status.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: zonal-scheduler:autoscaler-status
  namespace: kube-system
  labels:
    app.kubernetes.io/name: zonal-scheduler
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-autoscaler-status]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: zonal-scheduler:autoscaler-status
  namespace: kube-system
  labels:
    app.kubernetes.io/name: zonal-scheduler
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: zonal-scheduler:autoscaler-status
subjects:
  - kind: ServiceAccount
    name: zonal-scheduler
    namespace: kube-system
---
# Room is held for a member without a pod only within its namespace's quota.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: zonal-scheduler:quota-reader
  labels:
    app.kubernetes.io/name: zonal-scheduler
rules:
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: zonal-scheduler:quota-reader
  labels:
    app.kubernetes.io/name: zonal-scheduler
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: zonal-scheduler:quota-reader
subjects:
  - kind: ServiceAccount
    name: zonal-scheduler
    namespace: kube-system
