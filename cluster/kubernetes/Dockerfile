# From the root of the repository: docker build -f cluster/kubernetes/Dockerfile -t dharm .
FROM python:3.12-slim

WORKDIR /source
COPY pyproject.toml README.md ./
COPY dharm dharm
# The rule asks for a version, which a local folder does not have.
# hadolint ignore=DL3013
RUN pip install --no-cache-dir ".[s3]" && useradd --uid 10001 --no-create-home dharm

# Only /tmp need be writable. Compiled kernels are cached there.
ENV HOME=/tmp NUMBA_CACHE_DIR=/tmp/numba PYTHONUNBUFFERED=1 \
    OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1
WORKDIR /tmp
USER 10001
CMD ["dharm", "--help"]
