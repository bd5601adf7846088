# One process with one thread a pod. The number of replicas may change while a job runs.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dharm-worker
spec:
  replicas: 8
  selector:
    matchLabels:
      app.kubernetes.io/name: dharm
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels:
        app.kubernetes.io/name: dharm
        app.kubernetes.io/component: worker
    spec:
      containers:
        - name: worker
          image: dharm
          command: [dask, worker]
          args:
            - tls://dharm-scheduler:8786
            - --nthreads=1
            - --no-nanny  # Kubernetes restarts a worker that dies.
            - --worker-port=9000
            - --no-dashboard
            - --worker-class=dharm.parallel.internals.Worker  # Serves no HTTP.
          ports:
            - containerPort: 9000
          envFrom:
            - secretRef: {name: dharm-s3, optional: true}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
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
