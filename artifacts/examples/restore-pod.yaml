# Restores a backup that arrives on standard input into the API server's volume. See docs/restore.md.
apiVersion: v1
kind: Pod
metadata:
  name: skein-restore
  namespace: skein-system
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  securityContext:
    runAsNonRoot: true
    # On OpenShift, leave out the next three lines.
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: restore
      image: registry.example/skein # the image that the API server runs
      args: [restore, "-", --overwrite]
      stdin: true
      stdinOnce: true
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: data, mountPath: /var/lib/skein}
  volumes:
    - name: data
      persistentVolumeClaim: {claimName: skein-data}
