apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: sunda
spec:
  replicas: 2
  serviceName: sunda-nodes
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: sunda}
  template:
    metadata:
      labels: {app.kubernetes.io/name: sunda}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Longer than the drain and the apps' stop_timeout together.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 900
        runAsGroup: 900
        fsGroup: 900
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: sunda}
      containers:
        - name: sunda
          image: sunda
          args: [serve, --state, /var/lib/sunda, --config, /etc/sunda/settings/sunda.conf]
          ports:
            - {name: http, containerPort: 8080}
            - {name: https, containerPort: 8443}
            - {name: admin, containerPort: 9443}
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          startupProbe:
            httpGet: {path: /healthz, port: admin, scheme: HTTPS}
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: admin, scheme: HTTPS}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: admin, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 2
          volumeMounts:
            - {name: state, mountPath: /var/lib/sunda}
            - {name: settings, mountPath: /etc/sunda/settings, readOnly: true}
            - {name: apps, mountPath: /etc/sunda/apps, readOnly: true}
            - {name: token, mountPath: /etc/sunda/token, readOnly: true}
            - {name: tls, mountPath: /etc/sunda/tls, readOnly: true}
      volumes:
        - {name: settings, configMap: {name: sunda-settings}}
        - {name: apps, configMap: {name: sunda-apps}}
        - {name: token, secret: {secretName: sunda-token}}
        - {name: tls, secret: {secretName: sunda-tls}}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: sunda
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: sunda}
