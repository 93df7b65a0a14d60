# The harness. It needs the Secret halter, with the keys database and key: see docs/kubernetes.md.
apiVersion: v1
kind: Namespace
metadata:
  name: halter
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: halter, namespace: halter}
---
# With plugins, add halter.lock beside halter.yaml.
apiVersion: v1
kind: ConfigMap
metadata: {name: halter, namespace: halter}
data:
  halter.yaml: |
    sandboxes:
      default:
        engine: kube
        namespace: halter-sandboxes
        storage_size: 10GiB
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: halter, namespace: halter}
spec:
  replicas: 3
  selector:
    matchLabels: {app.kubernetes.io/name: halter}
  template:
    metadata:
      labels: {app.kubernetes.io/name: halter}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      serviceAccountName: halter
      terminationGracePeriodSeconds: 45 # serve lets calls finish for 30
      # They would set variables that begin with HALTER_.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # Fills the new replica's store with the packages of halter.lock. Serving contacts no registry.
        - name: sync
          image: &image registry.example.com/halter:1
          args: [sync, --config, /etc/halter/config/halter.yaml]
          env: &env
            - {name: HALTER_HOME, value: /var/lib/halter/home}
            - {name: HALTER_DATABASE_FILE, value: /etc/halter/secret/database}
            - {name: HALTER_MASTER_KEY_FILE, value: /etc/halter/secret/key}
          volumeMounts: &mounts
            - {name: home, mountPath: /var/lib/halter}
            - {name: tmp, mountPath: /tmp}
            - {name: config, mountPath: /etc/halter/config, readOnly: true}
            - {name: secret, mountPath: /etc/halter/secret, readOnly: true}
          securityContext: &hardened
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources: &resources
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 2Gi}
      containers:
        - name: halter
          image: *image
          args: [serve, --config, /etc/halter/config/halter.yaml, --http, "0.0.0.0:8080", --allow-host, halter.halter.svc,
                 --metrics, "0.0.0.0:9464"]
          ports: [{name: http, containerPort: 8080}, {name: metrics, containerPort: 9464}]
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
          env: *env
          volumeMounts: *mounts
          securityContext: *hardened
          resources: *resources
      volumes:
        # A replica holds nothing that must outlive it.
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: config, configMap: {name: halter}}
        - {name: secret, secret: {secretName: halter, defaultMode: 0440}}
---
# It speaks plain HTTP. Put TLS in front of it.
apiVersion: v1
kind: Service
metadata: {name: halter, namespace: halter}
spec:
  selector: {app.kubernetes.io/name: halter}
  ports: [{name: http, port: 80, targetPort: http}]
  # An MCP session lives in one replica.
  sessionAffinity: ClientIP
---
# The metrics have no token, so only the namespace of your Prometheus may reach them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: halter, namespace: halter}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: halter}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: http}]
    - ports: [{port: metrics}]
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
