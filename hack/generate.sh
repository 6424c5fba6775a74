#!/usr/bin/env bash
# Regenerates pkg/generated and the zz_generated files under pkg/apis from the API types, and docs/reference from those and the commands.
set -euo pipefail
cd "$(dirname "$0")/.."

module=$(go list -m)
out=pkg/generated
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

generate() {
  echo "$1"
  go tool -modfile=hack/tools/go.mod "$@"
}

apis=()
inputs=()
for dir in pkg/apis/*/v[0-9]*; do
  apis+=("$module/$dir")
  inputs+=(--input "${dir#pkg/apis/}")
done

# The packages whose types the API refers to. They are in the module cache, which openapi-gen must not write to.
referenced=()
for pkg in k8s.io/api/{core,admissionregistration,networking}/v1 k8s.io/api/autoscaling/v2 k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1 \
  k8s.io/apimachinery/pkg/{apis/meta/v1,api/resource,runtime,util/intstr,version}; do
  referenced+=(--readonly-pkg "$pkg" "$pkg")
done

find pkg/apis "$out" -name 'zz_generated.*.go' -delete
rm -rf "$out"/{applyconfiguration,clientset,informers,listers}

generate deepcopy-gen --output-file zz_generated.deepcopy.go "${apis[@]}"

generate openapi-gen --output-dir "$out/openapi" --output-pkg "$module/$out/openapi" \
  --output-file zz_generated.openapi.go --output-model-name-file zz_generated.model_name.go \
  --report-filename /dev/null "${referenced[@]}" "${apis[@]}"

go run ./hack/swagger >"$scratch/swagger.json"
generate applyconfiguration-gen --output-dir "$out/applyconfiguration" --output-pkg "$module/$out/applyconfiguration" \
  --openapi-schema "$scratch/swagger.json" "${apis[@]}"

generate client-gen --output-dir "$out/clientset" --output-pkg "$module/$out/clientset" --clientset-name versioned \
  --apply-configuration-package "$module/$out/applyconfiguration" --input-base "$module/pkg/apis" "${inputs[@]}"

generate lister-gen --output-dir "$out/listers" --output-pkg "$module/$out/listers" "${apis[@]}"

generate informer-gen --output-dir "$out/informers" --output-pkg "$module/$out/informers" \
  --versioned-clientset-package "$module/$out/clientset/versioned" --listers-package "$module/$out/listers" "${apis[@]}"

echo reference
go run ./hack/reference
