#!/usr/bin/env bash
# demo.sh DIR: starts the demo fleet in DIR, or finds it there, and runs the example on it.
set -euo pipefail
cd "$(dirname "$0")/.."

dir=${1:?usage: demo.sh DIR}
on() { bin/kubectl --kubeconfig "$dir/$1.kubeconfig" "${@:2}"; }

bin/skein demo up --dir "$dir" --members 3 --pull 1 >/dev/null

printf '\nApplying artifacts/examples/web.yaml to the fleet:\n'
on fleet apply -f artifacts/examples/web.yaml
on fleet rollout status deployment/web --timeout 2m | tail -n 1

printf '\nWhere it landed:\n  %-9s %-6s %s\n' CLUSTER READY IMAGE
for member in member1 member2 member3; do
  on $member get deployment/web -o go-template='{{printf "  %-9s %d/%-4d %s\n" "'$member'" .status.readyReplicas .spec.replicas (index .spec.template.spec.containers 0).image}}'
done

cat <<TEXT

The fleet looks like one more cluster. Try these, in order:

  export PATH="\$PWD/bin:\$PATH" KUBECONFIG=$(printf %q "$(cd "$dir" && pwd)/fleet.kubeconfig")
  kubectl get pods                            # the pods of all members
  kubectl logs -l app=web --prefix            # also from member3, which only dials out
  skein explain deployment/web                # why each member has its share
  kubectl scale deployment/web --replicas 12  # the shares follow
  skein drain member2 --dry-run               # what would move, and where to
  kubectl set image deployment/web web=registry.example/shop/unpullable:2.0
  skein status                                # what is wrong, where and why
  kubectl rollout undo deployment/web         # back, in every member

Then see it in a browser with 'skein dashboard', or go on with docs/tutorial.md.
End the demo with 'make demo-down$([ "$dir" = .demo ] || printf ' DEMO_DIR=%q' "$dir")'.
TEXT
