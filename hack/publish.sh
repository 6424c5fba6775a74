#!/usr/bin/env bash
# publish.sh DIR [HELM FLAG...]: pushes the image and the chart of the release in DIR to the registry that it was built for.
set -euo pipefail
bin=$(cd "$(dirname "$0")/../bin" && pwd)
cd "${1:?usage: publish.sh DIR [HELM FLAG...]}"
shift

sha256sum --check --quiet SHA256SUMS
IFS=@ read -r image digest < <(cat skein-*.image.txt)
if published=$("$bin/crane" digest "$image" 2>/dev/null) && [ "$published" != "$digest" ]; then
  echo "publish.sh: $image is published already, as $published: release another version" >&2
  exit 1
fi
# The tag comes last, so it never names an image that is not the one in the checksums.
"$bin/crane" push image "${image%:*}@$digest"
"$bin/crane" tag "${image%:*}@$digest" "${image##*:}"
# Helm puts the file's time into the chart's manifest, and so into its digest.
TZ=UTC touch -t 200001010000 skein-*.tgz
TZ=UTC "$bin/helm" push skein-*.tgz "oci://${image%/*}/charts" "$@"
