# Dask reads this from /etc/dask, ~/.config/dask, or the path in DASK_CONFIG.
# The scheduler, every worker and every machine that runs `dharm` need it, and the three files.
distributed:
  comm:
    require-encryption: true
    default-scheme: tls
    tls:
      ca-file: /etc/dask/ca.pem
      scheduler:
        cert: /etc/dask/member.pem
        key: /etc/dask/member.key
      worker:
        cert: /etc/dask/member.pem
        key: /etc/dask/member.key
      client:
        cert: /etc/dask/member.pem
        key: /etc/dask/member.key
