# Uses the image of cluster/kubernetes/Dockerfile, and a secret `dharm-s3` with the AWS_ variables.
apiVersion: v1
kind: ConfigMap
metadata:
  name: dharm-news
data:
  news.toml: |
    inputs = "s3://example-bucket/incoming/*.jsonl"
    home = "s3://example-bucket/news"

    [ingest]
    text = ["title", "text"]

    [train]
    topics = 50

    [retrain]
    keep = 10
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: dharm-news
spec:
  schedule: "17 3 * * 1"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 3
      # A wrong input (2) or a model held back (3) needs a person, not another try.
      podFailurePolicy:
        rules:
          - action: FailJob
            onExitCodes:
              operator: In
              values: [2, 3]
      template:
        spec:
          restartPolicy: Never
          terminationGracePeriodSeconds: 300
          automountServiceAccountToken: false
          containers:
            - name: dharm
              image: registry.example.com/dharm:1  # Where you pushed it.
              command: [dharm, run, /job/news.toml]
              envFrom:
                - secretRef:
                    name: dharm-s3
              resources:
                requests: {cpu: "4", memory: 8Gi}
                limits: {cpu: "4", memory: 8Gi}
              volumeMounts:
                - {name: job, mountPath: /job, readOnly: true}
          volumes:
            - name: job
              configMap:
                name: dharm-news
