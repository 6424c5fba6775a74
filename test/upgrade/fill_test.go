//go:build upgrade

package upgrade

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/testing/expect"
)

// applyExamples applies those of the released examples that run together.
func (f fleet) applyExamples(t *testing.T) {
	t.Helper()
	f.run(t, "fleet", kubectl, "apply", "-f", example("web.yaml"), "-f", example("autoscaling.yaml"), "-f", example("saas"))
	f.run(t, "fleet", kubectl, "apply", "-n", "shop", "-f", example("custom"))
}

// fill returns when the members run all that is placed, and the rollout waits for its approval.
func (f fleet) fill(t *testing.T) {
	f.run(t, "fleet", kubectl, "label", "cluster", "member1", "saas.example/tenant=acme", "saas.example/plan=basic")
	f.run(t, "fleet", kubectl, "label", "cluster", pullMember, "saas.example/tenant=globex", "saas.example/plan=premium")
	f.run(t, "fleet", kubectl, "apply", "-f", "testdata/placed.yaml", "-f", "testdata/stored.yaml")
	f.run(t, "fleet", kubectl, "apply", "--server-side", "-f", "testdata/staged.yaml")
	f.run(t, "fleet", kubectl, "wait", "crd/herds.farm.example", "--for=condition=Established", "--timeout", patience.String())
	f.applyExamples(t)
	large := expect.TempFile(t, "file", strings.Repeat("A value of this size is stored compressed.\n", 2000))
	f.run(t, "fleet", kubectl, "create", "configmap", "large", "-n", "attic", "--from-file", large)
	f.run(t, "fleet", kubectl, "create", "secret", "generic", "large", "-n", "attic", "--from-file", large)
	f.await(t, "host", "", "namespace/shop", ".status.phase", "Active")
	f.run(t, "host", kubectl, "create", "configmap", "from-the-host", "-n", "shop", "--from-literal=step=filled")
	f.run(t, "host", kubectl, "label", "configmap", "from-the-host", "-n", "shop", "fleet.skein.dev/template=true")

	f.awaitMembers(t, "staged", "deployment/api", ".status.readyReplicas", "1")
	f.await(t, "fleet", "staged", "rolloutpolicy/api", ".status.phase", "Complete")
	f.run(t, "fleet", kubectl, "set", "image", "deployment/api", "-n", "staged", "api=api:2")
	f.await(t, "fleet", "staged", "rolloutpolicy/api", ".status.phase", "AwaitingApproval")

	f.await(t, "fleet", "", "clusterrolloutpolicy/roles", ".status.phase", "Complete")
	f.awaitMembers(t, "shop", "configmap/from-the-host", ".data.step", "filled")
	f.awaitMembers(t, "shop", "herd/goats", ".spec.heads", "4")
	f.awaitMembers(t, "shop", "secret/password", ".type", "Opaque")
	// Every member has the eight pods of placed.yaml and the one of staged.yaml. The rest are the examples'.
	for i, count := range []int{9 + 3 + 1 + 1, 9 + 2 + 2, 9 + 1 + 3} {
		expect.Eventually(t, patience, func() error {
			out, err := f.try(t.Context(), members[i], kubectl, "get", "pods", "-A", "--no-headers", "--field-selector=metadata.namespace!=kube-system")
			if settled := strings.Count(out, " Running ") + strings.Count(out, " Completed "); err == nil && (settled != count || strings.Count(out, "\n") != count-1) {
				return fmt.Errorf("%s should have %d pods, and has:\n%s", members[i], count, out)
			}
			return err
		})
	}
}
