# The namespace that sandboxes run in, and all that halter may do there. Keep nothing else in it:
# whoever can create pods in a namespace can read its Secrets.
apiVersion: v1
kind: Namespace
metadata:
  name: halter-sandboxes
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# A sandbox needs no network: its commands, files and proxy travel on an exec stream.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: deny-all, namespace: halter-sandboxes}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: halter, namespace: halter-sandboxes}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, get, list, delete]}
  # A WebSocket is opened with get, and from Kubernetes 1.35 on it takes create too.
  - {apiGroups: [""], resources: [pods/exec], verbs: [create, get]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [create, get, delete]}
  # halter starts no sandbox unless it finds the policy above.
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: halter, namespace: halter-sandboxes}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: halter}
subjects:
  - {kind: ServiceAccount, name: halter, namespace: halter}
