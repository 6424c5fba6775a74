// Package advice says what a person can do about a state that will not end by itself, with the exact command. It is pure, and
// imports no client.
package advice

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skein-dev/skein/internal/model/helm"
	"github.com/skein-dev/skein/internal/model/template"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// Action is one thing that a person can do. Scripts read its JSON, so those names must not change.
type Action struct {
	// Purpose leads up to the command, as "To approve it". Without a command it is a whole sentence.
	Purpose string `json:"purpose"`
	// Command is for a POSIX shell.
	Command string `json:"command,omitempty"`
}

// String returns the action as one line that ends in its command.
func (a Action) String() string {
	if a.Command == "" {
		return a.Purpose
	}
	return a.Purpose + ": " + a.Command
}

// ForRollout returns what moves a rollout on, or nil if it waits for no person. A ClusterRolloutPolicy has no namespace. The
// releases are those whose templates the newest revision changes.
func ForRollout(policy types.NamespacedName, status *fleetv1alpha1.RolloutStatus, releases ...helm.Release) []Action {
	subject := policy.Name + " -n " + policy.Namespace
	if policy.Namespace == "" {
		subject = "clusterrolloutpolicy/" + policy.Name
	}
	actions := forPhase(subject, status, releases)
	if status.RevertsTo > 0 && status.Phase != fleetv1alpha1.RolloutComplete {
		actions = append(actions, Action{
			fmt.Sprintf("It returns the templates to revision %d. To return every cluster at once", status.RevertsTo),
			fmt.Sprintf("skein rollout undo %s --now --to-revision %d", subject, status.RevertsTo),
		})
	}
	return actions
}

func forPhase(subject string, status *fleetv1alpha1.RolloutStatus, releases []helm.Release) []Action {
	switch status.Phase {
	case fleetv1alpha1.RolloutAwaitingApproval:
		return []Action{{"To approve it", fmt.Sprintf("skein rollout approve %s --stage %s --revision %d", subject, quote(status.Stage), status.Revision)}}
	case fleetv1alpha1.RolloutPaused:
		return []Action{{"To go on", "skein rollout resume " + subject}}
	case fleetv1alpha1.RolloutHalted, fleetv1alpha1.RolloutRolledBack:
		// An undo would leave Helm's record at the failed upgrade. But Helm knows nothing of an override, or of an edit by hand.
		var actions []Action
		undo := "To undo the edit"
		for _, release := range releases {
			actions = append(actions, Action{"To undo a Helm upgrade", "helm rollback " + quote(release.Name) + " -n " + quote(release.Namespace)})
			undo = "To undo an edit that Helm did not make"
		}
		return append(actions, Action{undo, "skein rollout undo " + subject}, Action{"To try it again", "skein rollout resume " + subject})
	}
	return nil
}

// ForHold returns how to end a fleet's hold. The release takes a code, which only the review can give.
func ForHold() []Action {
	return []Action{{"To see what a release would change, and get the command that releases it", "skein restore review"}}
}

// ForSuspension returns how to lift a policy's suspension, or nil if there is no policy.
func ForSuspension(policy policyv1alpha1.PolicyReference) []Action {
	if policy.Name == "" {
		return nil
	}
	key := template.Key{Group: policyv1alpha1.GroupName, Kind: policy.Kind, Namespace: policy.Namespace, Name: policy.Name}
	return []Action{{"To resume all that its policy has suspended", mergePatch(key, `{"spec":{"suspension":null}}`)}}
}

// ForFrozen returns how to have a template's copies follow it again.
func ForFrozen() []Action {
	return []Action{{Purpose: "To send its edits, apply a propagation policy that selects it"}}
}

// ForLeftover returns how to delete a copy that is retained in a cluster.
func ForLeftover(cluster string, key template.Key) Action {
	return Action{"To delete it from " + cluster + ", with its data", "skein leftovers delete " + cluster + " " + object(key)}
}

// ForHostObject returns how to have a policy take a host object.
func ForHostObject() []Action {
	return []Action{{Purpose: "To send a host object and its edits, give its namespace and name in a propagation policy's selector, or set hostObjects: true there"}}
}

// ForUnclaimed returns what to do about a template that no policy claims.
func ForUnclaimed(key template.Key) []Action {
	return []Action{{
		"Apply a propagation policy that selects it or, if it should run nowhere, say so with the fleet's kubeconfig",
		"kubectl annotate " + object(key) + " " + fleetv1alpha1.UnplacedAnnotation + "=true",
	}}
}

// attended are the finalizers that the fleet removes by itself.
var attended = []string{
	template.ForegroundFinalizer, template.OrphanFinalizer, fleetv1alpha1.TwinFinalizer,
	metav1.FinalizerDeleteDependents, metav1.FinalizerOrphanDependents, "customresourcecleanup.apiextensions.k8s.io",
}

// ForFinalizers says what keeps a deleted template from going, and how to let it go. The command spares the finalizers that the
// fleet removes by itself, and there is none if it has no others.
func ForFinalizers(key template.Key, finalizers []string) (why string, _ []Action) {
	why = "It is deleted, and waits for the finalizer " + strings.Join(finalizers, " and ")
	kept := slices.DeleteFunc(slices.Clone(finalizers), func(name string) bool { return !slices.Contains(attended, name) })
	if len(kept) == len(finalizers) {
		return why + ". It goes by itself once its copies and dependents have been dealt with", nil
	}
	list, _ := json.Marshal(kept) // strings always encode
	return why, []Action{{
		"If no controller will remove that, do so with the fleet's kubeconfig", mergePatch(key, `{"metadata":{"finalizers":`+string(list)+`}}`),
	}}
}

func mergePatch(key template.Key, patch string) string {
	return "kubectl patch " + object(key) + " --type=merge -p " + quote(patch)
}

// object names an object to kubectl.
func object(key template.Key) string {
	name := quote(strings.ToLower(key.GroupKind().String()) + "/" + key.Name)
	if key.Namespace == "" {
		return name
	}
	return name + " -n " + key.Namespace
}

var plainWord = regexp.MustCompile(`^[\w./:-]+$`)

// quote makes text one word to a shell. The name of a Role, for one, may contain almost any character.
func quote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
