package execution

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"

	"github.com/skein-dev/skein/internal/controller/runtime/member"
	"github.com/skein-dev/skein/internal/model/hold"
	"github.com/skein-dev/skein/internal/plan/drift"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

func (p *pass) mayRepair() bool {
	return p.mayWrite() && p.work.Spec.DriftPolicy != policyv1alpha1.DriftReport
}

// examine checks a copy for drift while its manifest is unchanged, and repairs or reports what it finds. It returns the copy as
// it is afterwards, or nil.
func (p *pass) examine(ctx context.Context, a member.Apply, status *workv1alpha1.ManifestStatus) (live *unstructured.Unstructured, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		if live, err = p.member.Read(ctx, a.Ref, a.Placed); err != nil {
			return err
		}
		if live == nil {
			status.Drift, status.Digest = drift.Deleted(status.Drift, p.clock.Now()), digest{manifest: a.Version}.String()
			if p.mayRepair() {
				live, err = p.write(ctx, a, status)
			}
			return err
		}
		if p.alreadyExamined(a, live, status) {
			return nil
		}
		if written := member.OwnStamp(live).Manifest; written != "" && written != a.Version {
			// Skein itself wrote this copy from another manifest, so the member has gone back in time, as after a restore. That
			// is not reported as drift.
			if !p.mayWrite() {
				return errWriteNotAllowed
			}
			live, err = p.write(ctx, a, status)
			return err
		}
		after, err := p.compare(ctx, a, live, status)
		if err == nil {
			live = after
			p.recordDigest(a, live, status)
		}
		return err
	})
	return live, err
}

// alreadyExamined reports whether live is unchanged since it was last examined, and has no drift that is due for repair.
func (p *pass) alreadyExamined(a member.Apply, live *unstructured.Unstructured, status *workv1alpha1.ManifestStatus) bool {
	return sumLive(a.Desired, live) == parseDigest(status.Digest).live && (!drift.Lasts(status.Drift) || !p.mayRepair())
}

// compare applies the manifest over found, and records as drift the fields that this changes. The apply is a dry run unless drift
// is to be repaired. It returns the copy as it is afterwards.
func (p *pass) compare(ctx context.Context, a member.Apply, found *unstructured.Unstructured, status *workv1alpha1.ManifestStatus) (*unstructured.Unstructured, error) {
	a.DryRun = !p.mayRepair()
	if hold.StampOf(found) == (hold.Stamp{}) {
		a.Stamp = hold.Stamp{} // Never write a copy only to stamp it.
	}
	wanted, err := p.member.ApplyOver(ctx, a, found)
	if err != nil {
		return nil, err
	}
	fields, err := drift.Compare(wanted, found, member.FieldManager)
	if err != nil {
		return nil, err
	}
	fields = slices.DeleteFunc(fields, func(f workv1alpha2.DriftedField) bool { return strings.Contains(f.Path, hold.StampAnnotation) })
	// A field that Skein still manages has not been edited by anyone else, so it is not drift. Either a webhook rewrote it, or
	// Skein wrote it before a store was restored.
	differs := len(fields) > 0
	fields = slices.DeleteFunc(fields, func(f workv1alpha2.DriftedField) bool { return f.Manager == member.FieldManager })
	if len(fields) > 0 {
		status.Drift = drift.Changed(status.Drift, fields, p.clock.Now())
	}
	if len(fields) == 0 || !a.DryRun {
		status.Drift = drift.Repaired(status.Drift, p.clock.Now())
	}
	switch {
	case !a.DryRun:
		return wanted, nil
	case !differs || len(fields) > 0:
		return found, nil
	case !p.mayWrite():
		return nil, errWriteNotAllowed
	}
	a.DryRun = false
	return p.member.ApplyOver(ctx, a, found)
}

// lastingDrift returns an error that describes the drift which is not being repaired, or nil if there is none.
func lastingDrift(statuses []workv1alpha1.ManifestStatus) error {
	var errs []error
	for _, s := range statuses {
		if drift.Lasts(s.Drift) {
			errs = append(errs, fmt.Errorf("%s %s %s, and is left so: see `skein drift`", s.Identifier.Kind, s.Identifier.Name, drift.Summary(s.Drift)))
		}
	}
	return errors.Join(errs...)
}
