# The permissions that @execenv/k8s needs in the namespace "sandboxes", which must exist.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: execenv
  namespace: sandboxes
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: execenv
  namespace: sandboxes
rules:
  # To attach to existing pods, "get" is enough. "list" is only for ps and prune.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete, get, list, watch]
  # An exec over WebSocket is a GET request. Since Kubernetes 1.35 it needs "create" as well.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
  # Only for the option "cache".
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [create, delete, get]
  # To keep sandboxes from reaching each other, and for the option network: "none". "list" finds the namespace's own
  # policies, so that ours never allow traffic that they deny.
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create, delete, list, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: execenv
  namespace: sandboxes
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: execenv
subjects:
  - kind: ServiceAccount
    name: execenv
    namespace: sandboxes
