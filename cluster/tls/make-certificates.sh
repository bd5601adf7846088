#!/bin/sh
# Make a new folder with one cluster's certificates, and a copy of tls.yaml.
# The authority's key is thrown away, so it can never sign another certificate.
set -eu
folder=${1:?usage: make-certificates.sh FOLDER [DAYS]}
days=${2:-365}

umask 077
mkdir "$folder"
cp "$(dirname "$0")/tls.yaml" "$folder"
cd "$folder"
trap 'rm -f ca.key' EXIT

certificate() {
    openssl req -x509 -days "$days" -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc "$@"
}
certificate -subj "/CN=dharm authority" -keyout ca.key -out ca.pem \
    -addext keyUsage=critical,keyCertSign
certificate -subj "/CN=dharm member" -keyout member.key -out member.pem -CA ca.pem -CAkey ca.key \
    -addext basicConstraints=critical,CA:FALSE -addext extendedKeyUsage=serverAuth,clientAuth
