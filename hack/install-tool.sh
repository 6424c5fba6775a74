#!/usr/bin/env bash
# install-tool.sh NAME: puts one program into bin/, from conda-forge if that has it and micromamba is on PATH, or else built with Go.
# kubernetes-VERSION is a directory with the server programs of that version, which only conda-forge has.
# Prometheus is not built: without micromamba it is the one on PATH, or else Debian's.
set -euo pipefail
cd "$(dirname "$0")/.."

kubernetes=1.34.3 # built with Go, the three have the version in go.mod instead
helm=4.2.0
helm3=3.19.0
golangci_lint=2.12.2
prometheus=2.34.0
actionlint=1.7.12
crane=0.21.6
cyclonedx_gomod=1.10.0
govulncheck=1.10.0
name=${1:?usage: install-tool.sh NAME}
program=$name # what its makers call it

case $name in
  kube-apiserver | kube-controller-manager) package=kubernetes-server=$kubernetes ;;
  kubectl) package=kubernetes-client=$kubernetes ;;
  helm) package=kubernetes-helm=$helm module=helm.sh/helm/v4/cmd/helm@v$helm ;;
  helm3) package=kubernetes-helm=$helm3 module=helm.sh/helm/v3/cmd/helm@v$helm3 program=helm ;;
  golangci-lint) package=golangci-lint=$golangci_lint module=github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$golangci_lint ;;
  prometheus) package=prometheus=$prometheus ;;
  actionlint) package=actionlint=$actionlint module=github.com/rhysd/actionlint/cmd/actionlint@v$actionlint ;;
  crane) package=crane=$crane module=github.com/google/go-containerregistry/cmd/crane@v$crane ;;
  cyclonedx-gomod) module=github.com/CycloneDX/cyclonedx-gomod/cmd/cyclonedx-gomod@v$cyclonedx_gomod ;;
  govulncheck) module=golang.org/x/vuln/cmd/govulncheck@v$govulncheck ;;
  kubernetes-*) package=kubernetes-server=${name#kubernetes-} ;;
  *) echo "install-tool.sh: unknown tool $name" >&2; exit 1 ;;
esac

from_conda() {
  local prefix=.conda/${package/=/-}
  [ -d "bin/$prefix/bin" ] || micromamba create --yes --quiet --prefix "$PWD/bin/$prefix" --channel conda-forge "$package"
  case $name in
    kubernetes-*) ln -sfn "$prefix/bin" "bin/$name" ;;
    *) ln -sf "$prefix/bin/$program" "bin/$name" ;;
  esac
}

# Both Helms build as helm, so a program is built in a directory of its own.
from_module() {
  GOBIN=$PWD/bin/.go/$name go install -ldflags='-s -w' "$module"
  ln -sf ".go/$name/$program" "bin/$name"
}

# Kubernetes' programs are tools of the main module, so they share its build cache. Unless the linker sets their version they
# report v0.0.0, which kubectl and helm refuse.
from_main_module() {
  local version major minor flags='-s -w' variables
  version=$(go list -m -f '{{.Version}}' k8s.io/kubernetes)
  IFS=. read -r major minor _ <<<"${version#v}"
  for variables in k8s.io/component-base/version k8s.io/client-go/pkg/version; do
    flags+=" -X $variables.gitVersion=$version -X $variables.gitMajor=$major -X $variables.gitMinor=$minor"
  done
  go build -ldflags="$flags" -o "bin/$name" "k8s.io/kubernetes/cmd/$name"
}

# Debian's package is only unpacked. Installing it needs root, and starts a server that listens on every address.
prometheus_from_system() {
  local found
  rm -f bin/prometheus # bin/ may be on PATH
  if found=$(command -v prometheus); then
    ln -sf "$found" bin/prometheus
    return
  fi
  rm -rf bin/.deb
  mkdir bin/.deb
  if ! (cd bin/.deb && ../../hack/apt-here.sh && apt-get -c apt.conf download -q prometheus && dpkg-deb --extract prometheus_*.deb .); then
    echo "install-tool.sh: Debian's package of Prometheus cannot be had here: put micromamba or prometheus on PATH" >&2
    exit 1
  fi
  ln -sf .deb/usr/bin/prometheus bin/prometheus
}

mkdir -p bin
if [ -n "${package:-}" ] && command -v micromamba >/dev/null; then
  from_conda
elif [[ $name == prometheus ]]; then
  prometheus_from_system
elif [[ $name == kubernetes-* ]]; then
  echo "install-tool.sh: put micromamba on PATH, or kube-apiserver and kube-controller-manager ${name#kubernetes-} into bin/$name/" >&2
  exit 1
elif [ -n "${module:-}" ]; then
  from_module
else
  from_main_module
fi
