#!/usr/bin/env bash
# Builds a release for this machine's Linux twice, from two directories, and publishes it to a registry of its own on loopback.
set -euo pipefail
cd "$(dirname "$0")/.."
export PATH=$PWD/bin:$PATH

scratch=$(mktemp -d)
# Nothing reads the developer's credentials, or writes to their caches.
export DOCKER_CONFIG=$scratch HELM_CACHE_HOME=$scratch HELM_CONFIG_HOME=$scratch HELM_DATA_HOME=$scratch KUBECONFIG=/dev/null
crane registry serve --address 127.0.0.1:0 >"$scratch/registry.log" 2>&1 &
registry=$!
trap 'kill "$registry"; rm -rf "$scratch"' EXIT
until port=$(grep -om1 'serving on port [0-9]*' "$scratch/registry.log"); do
  kill -0 "$registry" || { cat "$scratch/registry.log"; exit 1; }
  sleep 0.2
done

version=v9.9.9-test arch=$(go env GOARCH)
export REGISTRY=127.0.0.1:${port##* }/team
image=$REGISTRY/skein:$version name=skein-$version-linux-$arch

# says TEXT COMMAND...: the command succeeds, and prints the text.
says() {
  local output
  output=$("${@:2}")
  [[ $output == *"$1"* ]] || { printf '%s does not say %s:\n%.2000s\n' "${*:2}" "$1" "$output" >&2; exit 1; }
}

echo "== Another directory, umask and time zone give the same bytes"
hack/release.sh all "$scratch/first" $version "linux/$arch"
(
  umask 077
  mkdir "$scratch/copy"
  cp -R LICENSE go.mod go.sum artifacts cmd hack internal pkg "$scratch/copy"
  ln -s "$PWD/bin" "$scratch/copy/bin"
  TZ=EST5 "$scratch/copy/hack/release.sh" all "$scratch/second" $version "linux/$arch"
)
diff -r "$scratch/first" "$scratch/second"

echo "== The program and both charts know their image, and the SBOM lists what is linked"
tar -C "$scratch" -xzf "$scratch/first/$name.tar.gz"
says "image: $image" "$scratch/$name/skein" init --dry-run -o yaml
says "$image" helm template skein "$scratch/$name/chart"
says "pkg:golang/k8s.io/apiserver@$(go list -m -f '{{.Version}}' k8s.io/apiserver)" cat "$scratch/first/$name.cdx.json"
hack/publish.sh "$scratch/first" --plain-http
says "$image" helm template skein "oci://$REGISTRY/charts/skein" --version "${version#v}" --plain-http

echo "== The registry has the image of the checksums, with the archive's program"
says "$image@$(crane digest "$image")" cat "$scratch/first/skein-$version.image.txt"
crane export --platform "linux/$arch" "$image" - | tar -xO bin/skein | cmp - "$scratch/$name/skein"

echo "== Each architecture pulls its own program"
# A line of text stands in for each, since compiling for a second architecture takes long.
for each in amd64 arm64; do
  echo "for $each" >"$scratch/$each"
  go -C hack/image run . -program "$scratch/$each" -arch $each -tag stand-in -o "$scratch/$each.tar"
done
go -C hack/image run ./index "$scratch/both" "$scratch"/{amd64,arm64}.tar
crane push "$scratch/both" "$REGISTRY/stand-in"
for each in amd64 arm64; do
  crane export --platform linux/$each "$REGISTRY/stand-in" - | tar -xO bin/skein | cmp - "$scratch/$each"
done

echo "== A published version is never replaced"
crane push "$scratch/both" "$image"
if hack/publish.sh "$scratch/first" --plain-http 2>"$scratch/refusal"; then exit 1; fi
says "is published already" cat "$scratch/refusal"
echo "The release is reproducible, and can be published."
