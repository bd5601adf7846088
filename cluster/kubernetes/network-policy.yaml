# A second guard beside TLS: only dharm's own pods may connect to dharm's pods.
# This has no effect unless the cluster's network plugin enforces policies.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: dharm
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: dharm
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: dharm
      ports:
        - port: 8786  # The scheduler.
        - port: 9000  # A worker.
