apiVersion: v1
kind: Service
metadata:
  name: dharm-scheduler
spec:
  selector:
    app.kubernetes.io/name: dharm
    app.kubernetes.io/component: scheduler
  ports:
    - {name: dask, port: 8786}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dharm-scheduler
spec:
  replicas: 1
  strategy: {type: Recreate}  # Two schedulers behind one name would split the workers.
  selector:
    matchLabels:
      app.kubernetes.io/name: dharm
      app.kubernetes.io/component: scheduler
  template:
    metadata:
      labels:
        app.kubernetes.io/name: dharm
        app.kubernetes.io/component: scheduler
    spec:
      containers:
        - name: scheduler
          image: dharm
          command: [dask, scheduler]
          args:
            - --protocol=tls
            - --port=8786
            - --no-dashboard
            - --dashboard-address=127.0.0.1:0
            - --preload=dharm.parallel.no_http  # Opens no HTTP port, which TLS does not guard.
          env:  # Otherwise it keeps its last thousand messages to each worker, arguments and all.
            - {name: DASK_DISTRIBUTED__ADMIN__LOW_LEVEL_LOG_LENGTH, value: "0"}
          ports:
            - containerPort: 8786
          startupProbe:
            tcpSocket: {port: 8786}
            periodSeconds: 2
            failureThreshold: 60
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
            - {name: tls, mountPath: /etc/dask, readOnly: true}
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: scratch
          emptyDir: {}
        - name: tls
          secret: {secretName: dharm-tls, defaultMode: 0440}
