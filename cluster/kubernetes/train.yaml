# The driver. Each new pod goes on from the last checkpoint, which lies beside the model.
apiVersion: batch/v1
kind: Job
metadata:
  name: dharm-train
spec:
  backoffLimit: 10
  podFailurePolicy:
    rules:
      - action: Ignore  # An eviction or a preemption does not count as a try.
        onPodConditions:
          - {type: DisruptionTarget, status: "True"}
      - action: FailJob  # A wrong option or input, which another try would not mend.
        onExitCodes: {containerName: train, operator: In, values: [2]}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: dharm
        app.kubernetes.io/component: train
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 300  # Time to save a checkpoint after SIGTERM.
      containers:
        - name: train
          image: dharm
          command: [dharm, train]
          args:
            - s3://BUCKET/corpus
            - --output=s3://BUCKET/model
            - --topics=100
            - --scheduler=tls://dharm-scheduler:8786
            - --resume
          envFrom:
            - secretRef: {name: dharm-s3, optional: true}
          resources:
            requests: {cpu: "2", memory: 8Gi}
            limits: {memory: 8Gi}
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
