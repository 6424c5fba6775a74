#!/usr/bin/env bash
# release.sh archives|images|all DIR VERSION OS/ARCH...: builds skein for each platform, and packs it into DIR.
#   archives  An archive for each platform, and their checksums.
#   images    An image tarball for each, named $IMAGE.
#   all       A release for $REGISTRY: archives, SBOMs, one image for all Linux platforms, the chart, and checksums.
# The same source, arguments and version of Go give the same bytes.
set -euo pipefail
cd "$(dirname "$0")/.."
export CGO_ENABLED=0 GOFLAGS='-trimpath -gcflags=all=-dwarf=false' LC_ALL=C # as in the Makefile, whatever the caller has set

usage='usage: release.sh archives|images|all DIR VERSION OS/ARCH...'
form=${1:?$usage} out=${2:?$usage} version=${3:?$usage}
: "${4:?$usage}"
shift 3
fail() { echo "release.sh: $1" >&2; exit 1; }

variables=github.com/skein-dev/skein/internal/kube/version
ldflags="-s -w -X $variables.release=$version"
if [ "$form" = all ]; then
  # Helm needs a semantic version, and an image's tag can have no plus sign.
  [[ $version =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$ && ! $version =~ -(dirty|g[0-9a-f]{7,})$ ]] ||
    fail "VERSION is '$version': commit and tag, or give one such as v1.2.3 or v1.2.3-rc.1"
  [[ ${REGISTRY:-} =~ ^[a-z0-9.-]+(:[0-9]+)?(/[a-z0-9._-]+)*$ ]] || fail "REGISTRY is '${REGISTRY:-}': give where the release will be published, in lower case, such as registry.example/team"
  [[ " $*" == *" linux/"* ]] || fail "PLATFORMS has none of Linux, which the image needs"
  [ ! -e "$out" ] || fail "$out exists: remove it to build that release again"
  IMAGE=$REGISTRY/skein:$version
  ldflags+=" -X $variables.Image=$IMAGE"
fi
mkdir -p "$out"
out=$(cd "$out" && pwd)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

# A release's chart has its version, and names its image.
chart=$stage/skein
cp -R artifacts/chart "$chart"
if [ "$form" = all ]; then
  { sed "s/^version: .*/version: ${version#v}/" artifacts/chart/Chart.yaml && echo "appVersion: $version"; } >"$chart/Chart.yaml"
  sed "s|^image: .*|image: \"$IMAGE\"|" artifacts/chart/values.yaml >"$chart/values.yaml"
  bin/helm lint --quiet "$chart"
  go run ./hack/archive "$chart" >"$out/skein-${version#v}.tgz"
fi

pack_archive() {
  ln -s skein "$stage/$name/kubectl-skein"
  ln -s skein "$stage/$name/kubectl_complete-skein"
  cp LICENSE "$stage/$name"
  cp -R "$chart" "$stage/$name/chart"
  go run ./hack/archive "$stage/$name" >"$out/$name.tar.gz"
  echo "$out/$name.tar.gz"
}

pack_image() { go -C hack/image run . -program "$program" -arch "$arch" -tag "$IMAGE" -o "$1/$name.image.tar"; }

for platform; do
  os=${platform%/*} arch=${platform#*/}
  name=skein-$version-$os-$arch
  program=$stage/$name/skein
  GOOS=$os GOARCH=$arch go build -buildvcs=false -ldflags="$ldflags" -o "$program" ./cmd/skein
  case $form in
    archives) pack_archive ;;
    images)
      pack_image "$out"
      echo "$out/$name.image.tar"
      ;;
    all)
      pack_archive
      bin/cyclonedx-gomod bin -json -noserial -notimestamp -std -version "$version" -output "$out/$name.cdx.json" "$program"
      if [ "$os" = linux ]; then pack_image "$stage"; fi
      ;;
    *) fail "$usage" ;;
  esac
  rm -r "${stage:?}/$name"
done

sum=(sha256sum)
command -v sha256sum >/dev/null || sum=(shasum -a 256) # macOS
case $form in
  archives) cd "$out" && "${sum[@]}" skein-"$version"-*.tar.gz >SHA256SUMS ;;
  all)
    digest=$(go -C hack/image run ./index "$out/image" "$stage"/*.image.tar)
    echo "$IMAGE@$digest" | tee "$out/skein-$version.image.txt"
    cd "$out" && "${sum[@]}" skein-* >SHA256SUMS
    ;;
esac
