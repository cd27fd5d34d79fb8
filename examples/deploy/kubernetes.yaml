# UNTRIED: see kustomization.yaml.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: duduclaw
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app: duduclaw}
  template:
    metadata:
      labels: {app: duduclaw}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 75
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: identity # each replica has its own home, and they share only this file
          image: duduclaw
          command: [sh, -ec, 'umask 077; mkdir -p "$DUDUCLAW_HOME"; cat /identity/identity.key >"$DUDUCLAW_HOME/identity.key"']
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /var/lib/duduclaw}
            - {name: identity, mountPath: /identity, readOnly: true}
      containers:
        - name: duduclaw
          image: duduclaw
          envFrom:
            - secretRef: {name: duduclaw-env}
          ports:
            - {name: http, containerPort: 8765}
          # A new replica gets no traffic until it has reached the store. After that,
          # an outage of the store must not take every replica out of the Service.
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 3
            timeoutSeconds: 3
            failureThreshold: 100
          readinessProbe:
            httpGet: {path: /healthz, port: http}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]} # until the Service has stopped sending here
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          securityContext: *confined
          volumeMounts:
            - {name: home, mountPath: /var/lib/duduclaw}
            - {name: config, mountPath: /etc/duduclaw, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: config, configMap: {name: duduclaw-config}}
        - {name: identity, secret: {secretName: duduclaw-identity, defaultMode: 0440}}
---
apiVersion: v1
kind: Service
metadata:
  name: duduclaw
spec:
  selector: {app: duduclaw}
  sessionAffinity: ClientIP # for older-era sessions and /mcp/v1/stream; an Ingress needs its own setting
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: duduclaw
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: duduclaw}
