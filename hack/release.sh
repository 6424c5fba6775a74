#!/usr/bin/env bash
# release.sh archives|images DIR VERSION OS/ARCH...: builds skein for each platform, and packs it into DIR.
set -euo pipefail
cd "$(dirname "$0")/.."

usage='usage: release.sh archives|images DIR VERSION OS/ARCH...'
form=${1:?$usage} version=${3:?$usage}
: "${4:?$usage}"
mkdir -p "$2"
out=$(cd "$2" && pwd)
shift 3
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

for platform; do
  os=${platform%/*} arch=${platform#*/}
  name=skein-$version-$os-$arch
  CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -o "$stage/$name/skein" \
    -ldflags="-s -w -X github.com/skein-dev/skein/internal/kube/version.release=$version" ./cmd/skein
  if [ "$form" = images ]; then
    go -C hack/image run . -program "$stage/$name/skein" -arch "$arch" -tag "$IMAGE" -o "$out/$name.image.tar"
    echo "$out/$name.image.tar"
  else
    ln -s skein "$stage/$name/kubectl-skein"
    ln -s skein "$stage/$name/kubectl_complete-skein"
    cp -R LICENSE artifacts/chart "$stage/$name"
    tar -C "$stage" -czf "$out/$name.tar.gz" "$name"
    echo "$out/$name.tar.gz"
  fi
  rm -r "${stage:?}/$name"
done

if [ "$form" = archives ]; then
  cd "$out"
  sum=(sha256sum)
  command -v sha256sum >/dev/null || sum=(shasum -a 256) # macOS
  "${sum[@]}" skein-"$version"-*.tar.gz >SHA256SUMS
fi
