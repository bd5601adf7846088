#!/bin/sh
# Make a new folder with one cluster's certificates, and a tls.yaml that names them in PLACE,
# which is where the hosts will keep the folder.
# The authority's key is thrown away, so it can never sign another certificate.
set -eu
folder=${1:?usage: make-certificates.sh FOLDER [DAYS [PLACE]]}
days=${2:-365}
place=${3:-/etc/dask}
settings=$(cat "$(dirname "$0")/tls.yaml")

umask 077
mkdir "$folder"
cd "$folder"
trap 'rm -f ca.key' EXIT

certificate() {
    openssl req -x509 -days "$days" -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc "$@"
}
certificate -subj "/CN=dharm authority" -keyout ca.key -out ca.pem \
    -addext keyUsage=critical,keyCertSign
certificate -subj "/CN=dharm member" -keyout member.key -out member.pem -CA ca.pem -CAkey ca.key \
    -addext basicConstraints=critical,CA:FALSE -addext extendedKeyUsage=serverAuth,clientAuth

# Last, so that a folder that has it is whole.
printf '%s\n' "$settings" | sed "s|: /etc/dask/|: $place/|" >tls.yaml
