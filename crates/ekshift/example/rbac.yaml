apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: Namespace
metadata: {name: checkout-dev}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "workload-viewer"}
rules:
  - {apiGroups: [""], resources: [pods, pods/log, services, configmaps], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [deployments, replicasets], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "viewers"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "workload-viewer"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "viewers"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: "deployer", namespace: shop}
rules:
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, create, update, patch]}
  - {apiGroups: [""], resources: [configmaps, services], verbs: [get, list, watch, create, update, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: "deployers", namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "deployer"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "deployers"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "debugger"}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [create]}
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: "checkout-debugging", namespace: checkout-dev}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "debugger"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "dev-checkout"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "backup"}
rules:
  - {apiGroups: [""], resources: [persistentvolumes, persistentvolumeclaims, secrets], verbs: [get, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "backup-operators"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "backup"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "backup-operators"}
