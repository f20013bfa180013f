apiVersion: apps/v1
kind: Deployment
metadata:
  name: cronium
spec:
  replicas: 1 # more need a PostgreSQL ledger
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: cronium, app.kubernetes.io/component: dispatcher}
  template:
    metadata:
      labels: {app.kubernetes.io/name: cronium, app.kubernetes.io/component: dispatcher}
    spec:
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      # Service links would add variables named CRONIUM_…, the prefix of the settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      # Both pods use the volume, so each joins the other's node. Alone, it may go to any.
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: cronium}
      volumes:
        - name: state
          persistentVolumeClaim: {claimName: cronium}
        - name: tmp
          emptyDir: {}
      containers:
        - name: dispatcher
          image: cronium
          args: [dispatch]
          ports:
            - {name: http, containerPort: 8080}
          # A restart cures no failing ledger, and its back-off would delay the recovery. So only readiness
          # asks /healthz.
          startupProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /livez, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: # no CPU limit: throttling would make dispatches late
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          envFrom:
            - configMapRef: {name: cronium-settings}
            - secretRef: {name: cronium-credentials}
          volumeMounts:
            - {name: state, mountPath: /var/lib/cronium}
            - {name: tmp, mountPath: /tmp}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
