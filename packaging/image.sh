#!/usr/bin/env bash
# Usage: image.sh BINARY NAME:TAG OUT.tar
# Packs a Linux binary of this machine as a one-layer image, with no daemon and no root. The
# archive is an OCI layout that also has Docker's manifest, so every loader takes it. The same
# files give the same bytes.
set -euo pipefail
usage='usage: image.sh BINARY NAME:TAG OUT.tar'
binary=${1:?$usage}
reference=${2:?$usage}
out=${3:?$usage}

if [[ ! $reference =~ ^[a-z0-9][a-z0-9._:/-]*:[A-Za-z0-9_][A-Za-z0-9._-]*$ ]]; then
  echo "image.sh: $reference is not NAME:TAG" >&2
  exit 2
fi
case $(uname -sm) in
  'Linux x86_64') architecture=amd64 ;;
  'Linux aarch64') architecture=arm64 ;;
  *) echo 'image.sh: needs Linux on amd64 or arm64; elsewhere, use the Dockerfile' >&2; exit 1 ;;
esac

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
umask 022
mkdir -p "$work/root" "$work/image/blobs/sha256"
"$(dirname "$0")/rootfs.sh" "$binary" "$work/root"

pack() { tar --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner --format=ustar -c "$@"; }
digest() { sha256sum "$1" | cut -d' ' -f1; }

# Copies a file into the layout and prints the fields of its descriptor.
describe() {
  cp "$1" "$work/image/blobs/sha256/$(digest "$1")"
  printf '"mediaType":"application/vnd.oci.image.%s","digest":"sha256:%s","size":%s' \
    "$2" "$(digest "$1")" "$(stat -c %s "$1")"
}

(cd "$work/root" && pack -- *) >"$work/layer.tar"
gzip -n <"$work/layer.tar" >"$work/layer"
cat >"$work/config" <<EOF
{"os":"linux","architecture":"$architecture",
 "config":{"User":"65532:65532","Entrypoint":["/usr/bin/$(basename "$binary")"],
  "Env":["PATH=/usr/bin","MALLOC_ARENA_MAX=2","MALLOC_MMAP_THRESHOLD_=131072"]},
 "rootfs":{"type":"layers","diff_ids":["sha256:$(digest "$work/layer.tar")"]}}
EOF
cat >"$work/manifest" <<EOF
{"schemaVersion":2,"mediaType":"application/vnd.oci.image.manifest.v1+json",
 "config":{$(describe "$work/config" config.v1+json)},
 "layers":[{$(describe "$work/layer" layer.v1.tar+gzip)}]}
EOF
cat >"$work/image/index.json" <<EOF
{"schemaVersion":2,"manifests":[{$(describe "$work/manifest" manifest.v1+json),
 "annotations":{"io.containerd.image.name":"$reference","org.opencontainers.image.ref.name":"${reference##*:}"}}]}
EOF
cat >"$work/image/manifest.json" <<EOF
[{"Config":"blobs/sha256/$(digest "$work/config")","RepoTags":["$reference"],
  "Layers":["blobs/sha256/$(digest "$work/layer")"]}]
EOF
echo '{"imageLayoutVersion":"1.0.0"}' >"$work/image/oci-layout"

mkdir -p "$(dirname "$out")"
(cd "$work/image" && pack -- *) >"$out"
echo "$out: $reference, $(($(stat -c %s "$out") / 1024)) KiB"
