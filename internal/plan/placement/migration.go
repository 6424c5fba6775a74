package placement

import (
	"strings"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/clustermeta"
)

// whySuspended returns why the binding must not be changed or created at present, or "" if it may be.
func (in Input) whySuspended() string {
	if bindingmeta.Migrating(in.Template.Unstructured) {
		return "`skein migrate` has not finished with it: run that again"
	}
	if in.Current == nil {
		return ""
	}
	switch in.Current.GetAnnotations()[bindingmeta.SuspendedAnnotation] {
	case "":
		return ""
	case bindingmeta.UntilReady:
		if missing := in.missingPrerequisites(); len(missing) > 0 {
			return "it stays as Karmada left it until these are ready: " + strings.Join(missing, ", ")
		}
		return ""
	default:
		return "it is suspended, and stays where it is until its binding loses the annotation " + bindingmeta.SuspendedAnnotation
	}
}

// missingPrerequisites lists what an imported binding refers to that does not exist, or is not ready, yet. Planning without one
// of its clusters would move that cluster's share, and planning without its policy or an override would change its copies.
func (in Input) missingPrerequisites() (missing []string) {
	record := bindingmeta.RecordOf(in.Current)
	if _, exists := in.Policies.Get(record.Policy); record.Policy.Name != "" && !exists {
		missing = append(missing, record.Policy.Kind+" "+record.Policy.Name)
	}
	for _, name := range record.Awaited(in.Template.GetNamespace(), in.Fleet.OverrideExists) {
		missing = append(missing, "override policy "+name)
	}
	for _, target := range bindingmeta.Targets(in.Current) {
		if cluster := in.cluster(target.Cluster); cluster == nil || !clustermeta.IsReady(cluster) {
			missing = append(missing, "cluster "+target.Cluster)
		}
	}
	return missing
}

// endMigrationWait ends the suspension of an imported binding. `skein migrate` put override policies in DependentOverrides only
// so that the binding would wait for them, so the list is cleared.
func (p *planner) endMigrationWait() {
	delete(p.Binding.GetAnnotations(), bindingmeta.SuspendedAnnotation)
	p.record.DependentOverrides = nil
}
