# `skein init` renders these templates too. Of Helm's functions it knows lookup, required, and those of slim-sprig.
# Every object carries the label by which an upgrade and `skein deinit` find it.
apiVersion: v1
kind: Namespace
metadata:
  name: skein-system
  labels:
    fleet.skein.dev/install: skein
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
  annotations: {helm.sh/resource-policy: keep}
