package rollout

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"pgregory.net/rapid"

	"github.com/skein-dev/skein/internal/model/helm"
	"github.com/skein-dev/skein/internal/testing/apitest"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

func TestMain(m *testing.M) {
	// The properties get the same cases on every run, unless -rapid.seed says otherwise.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

const (
	canary   = "{name: canary, clusters: {clusterNames: [a]}, soakSeconds: 30, deadlineSeconds: 60}"
	approval = "{name: prod, clusters: {clusterNames: [b]}, requireApproval: true, deadlineSeconds: 60}"
)

// world is a rollout over clusters a, b and c, in which only the test changes anything.
type world struct {
	spec   *fleetv1alpha1.RolloutSpec
	status *fleetv1alpha1.RolloutStatus
	now    time.Time
	// content says what each revision contains, and healthy at which revision each cluster last became so.
	content map[int64]string
	healthy map[string]int64
	// budget is how many clusters may be unhealthy, if it is not zero.
	budget int
	// releases are the Helm releases that every edit changes.
	releases []helm.Release
}

func newWorld(t *testing.T, spec string) *world {
	w := &world{
		spec: &apitest.Default(t, apitest.Parse[fleetv1alpha1.RolloutPolicy](t, "spec: {"+spec+"}")).Spec, status: &fleetv1alpha1.RolloutStatus{},
		now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), content: map[int64]string{}, healthy: map[string]int64{"a": 1, "b": 1, "c": 1},
	}
	w.do("edit v1")
	return w
}

func (w *world) input() Input {
	newest, good := w.content[w.status.Revision], w.content[w.status.GoodRevision]
	in := Input{Policy: types.NamespacedName{Namespace: "shop", Name: "web"}, Spec: w.spec, Status: w.status, Now: w.now, Unproven: good != newest, Releases: w.releases}
	unavailable := map[string]bool{}
	for name, at := range w.healthy {
		own := w.content[RevisionOf(w.status, name)]
		c := Cluster{Cluster: &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name}}, Changed: own != newest || good != newest}
		if w.content[at] != own {
			c.Problem, unavailable[name] = "it is ill", true
		}
		in.Clusters = append(in.Clusters, c)
	}
	in.Disturb = func(name string) string {
		if w.budget > 0 && !unavailable[name] && len(unavailable) >= w.budget {
			return "web"
		}
		unavailable[name] = true
		return ""
	}
	return in
}

// do carries out events such as "edit v2, heal a, wait 30s", and lets the rollout come to rest after each.
func (w *world) do(events string) {
	for event := range strings.SplitSeq(events, ", ") {
		switch verb, object, _ := strings.Cut(event, " "); verb {
		case "edit":
			w.status = Begin(w.status, "", w.now)
			w.content[w.status.Revision] = object
		case "heal":
			w.healthy[object] = RevisionOf(w.status, object)
		case "harm":
			w.healthy[object] = 0
		case "remove":
			delete(w.healthy, object)
		case "approve":
			w.status.Approvals = append(w.status.Approvals, fleetv1alpha1.RolloutApproval{Revision: w.status.Revision, Stage: object})
		case "pause", "resume":
			w.spec.Paused = new(verb == "pause")
		case "retry":
			w.spec.Retry = new(ptr.Deref(w.spec.Retry, 0) + 1)
		case "wait":
			d, _ := time.ParseDuration(object)
			w.now = w.now.Add(d)
		default:
			panic(event)
		}
		w.settle()
	}
}

func (w *world) settle() {
	for range 10 {
		next, _ := Next(w.input())
		if equality.Semantic.DeepEqual(next, w.status) {
			return
		}
		w.status = next
	}
	panic("the rollout does not come to rest: " + w.String())
}

// String reads as "Progressing a=2 b=1 c=1".
func (w *world) String() string {
	text := string(w.status.Phase)
	for _, name := range slices.Sorted(maps.Keys(w.healthy)) {
		text += fmt.Sprintf(" %s=%d", name, RevisionOf(w.status, name))
	}
	return text
}

func TestARolloutGoesByItsStages(t *testing.T) {
	const (
		staged       = "stages: [" + canary + "]"
		withApproval = "stages: [" + canary + ", " + approval + "]"
		returning    = staged + ", onFailure: Rollback"
		pastCanary   = "edit v2, heal a, wait 30s"
	)
	for name, tc := range map[string]struct{ spec, events, want string }{
		"the first revision is what runs":             {withApproval, "wait 1h", "Complete a=1 b=1 c=1"},
		"the canary goes alone":                       {staged, "edit v2", "Progressing a=2 b=1 c=1"},
		"and soaks":                                   {staged, "edit v2, heal a, wait 29s", "Progressing a=2 b=1 c=1"},
		"clusters in no stage go last":                {staged, pastCanary, "Progressing a=2 b=2 c=2"},
		"it ends when all are healthy":                {staged, pastCanary + ", heal b, heal c", "Complete a=2 b=2 c=2"},
		"lost health restarts the soak":               {staged, "edit v2, heal a, wait 20s, harm a, heal a, wait 29s", "Progressing a=2 b=1 c=1"},
		"a relapse has the soak's time more":          {staged, "edit v2, wait 50s, heal a, wait 20s, harm a, wait 19s", "Progressing a=2 b=1 c=1"},
		"but no more":                                 {staged, "edit v2, wait 50s, heal a, wait 20s, harm a, wait 20s", "Halted a=2 b=1 c=1"},
		"a number at a time":                          {"stages: [{name: all, maxConcurrent: 2}]", "edit v2", "Progressing a=2 b=2 c=1"},
		"a percentage, rounded down":                  {"stages: [{name: all, maxConcurrent: 60%}]", "edit v2", "Progressing a=2 b=1 c=1"},
		"to no less than one":                         {"stages: [{name: all, maxConcurrent: 1%}]", "edit v2, heal a", "Progressing a=2 b=2 c=1"},
		"a missed deadline halts":                     {staged, "edit v2, wait 60s, heal a, wait 1h", "Halted a=2 b=1 c=1"},
		"or rolls back, for good":                     {returning, "edit v2, wait 60s, heal a, pause, resume, wait 1h", "RolledBack a=1 b=1 c=1"},
		"those that passed too":                       {returning, pastCanary + ", heal b, wait 10m", "RolledBack a=1 b=1 c=1"},
		"a retry starts again":                        {returning, "edit v2, wait 60s, retry, wait 59s", "Progressing a=2 b=1 c=1"},
		"a retry after a halt has a new deadline":     {staged, "edit v2, wait 1h, retry, wait 59s", "Progressing a=2 b=1 c=1"},
		"a revert after a rollback has nothing to do": {withApproval + ", onFailure: Rollback", "edit v2, wait 60s, edit v1", "Complete a=3 b=3 c=3"},
		"a revert after a halt mends the canary":      {withApproval, "edit v2, wait 60s, edit v1, heal a, wait 30s", "Complete a=3 b=3 c=3"},
		"a newer change starts from the first stage":  {withApproval, pastCanary + ", approve prod, edit v3", "Progressing a=3 b=2 c=1"},
		"a stage waits for approval":                  {withApproval, pastCanary + ", wait 24h", "AwaitingApproval a=2 b=1 c=1"},
		"and then has its whole deadline":             {withApproval, pastCanary + ", wait 24h, approve prod, wait 59s", "Progressing a=2 b=2 c=1"},
		"an approval is for one revision":             {withApproval, pastCanary + ", approve prod, edit v3, heal a, wait 30s", "AwaitingApproval a=3 b=2 c=1"},
		"an empty stage still asks for it":            {withApproval, "remove b, " + pastCanary, "AwaitingApproval a=2 c=1"},
		"and so it does for clusters that are away":   {withApproval, "remove b, remove c, " + pastCanary + ", heal b", "AwaitingApproval a=2 b=1"},
		"a canary that falls ill later delays it":     {withApproval, pastCanary + ", harm a, wait 1h, approve prod, wait 59s", "Progressing a=2 b=1 c=1"},
		"and fails it":                                {withApproval, pastCanary + ", harm a, approve prod, wait 60s", "Halted a=2 b=1 c=1"},
		"a pause delays a new revision":               {staged, "pause, edit v2, wait 1h", "Paused a=1 b=1 c=1"},
		"and stops the deadline":                      {staged, "edit v2, wait 40s, pause, wait 1h, resume, wait 19s", "Progressing a=2 b=1 c=1"},
		"which goes on from where it was":             {staged, "edit v2, wait 40s, pause, wait 1h, resume, wait 20s", "Halted a=2 b=1 c=1"},
		"a newcomer gets the last good revision":      {withApproval, pastCanary + ", heal d", "AwaitingApproval a=2 b=1 c=1 d=1"},
		"also after a halt":                           {staged, "edit v2, wait 60s, heal d", "Halted a=2 b=1 c=1 d=1"},
		"a canary that fails over has not passed":     {staged, "edit v2, remove a", "Halted b=1 c=1"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, tc.spec)
			w.do(tc.events)
			if w.String() != tc.want {
				t.Errorf("got %s (%s), want %s", w, w.status.Message, tc.want)
			}
		})
	}
}

func TestEachClustersResultOutlastsARollbackUntilTheNextTry(t *testing.T) {
	const failure = "edit v2, heal a, wait 30s, wait 10m"
	for _, tc := range []struct{ onFailure, events, want string }{
		{"Halt", "edit v2, wait 60s", "a Failed it is ill, b, c"},
		{"Halt", failure, "a Passed, b Failed it is ill, c Interrupted it is ill"},
		{"Rollback", failure + ", heal a, heal b, wait 1h", "a Passed, b Failed it is ill, c Interrupted"},
		{"Rollback", failure + ", pause, retry", "a, b, c"},
		{"Rollback", failure + ", pause, edit v3", "a, b, c"},
		{"Halt", failure + ", heal b, heal c, retry", "a, b, c"},
	} {
		w := newWorld(t, "stages: ["+canary+"], onFailure: "+tc.onFailure)
		w.do(tc.events)
		var results []string
		for _, c := range w.status.Clusters {
			results = append(results, strings.TrimSpace(fmt.Sprint(c.Name, " ", c.Result, " ", c.Message)))
		}
		if got := strings.Join(results, ", "); got != tc.want {
			t.Errorf("%s, %s: got %s, want %s", tc.onFailure, tc.events, got, tc.want)
		}
	}
}

func TestARolloutThatWaitsForAPersonNamesTheCommand(t *testing.T) {
	const failed = "Revision 2 failed in stage canary: a missed its deadline of 1m0s: it is ill"
	for events, want := range map[string][2]string{
		"edit v2":                   {"Updating a", ""},
		"pause, edit v2":            {"The rollout is paused", ". To go on, run `skein rollout resume web -n shop`"},
		"edit v2, heal a, wait 30s": {"Stage prod needs an approval of revision 2", ". To approve it, run `skein rollout approve web -n shop --stage prod --revision 2`"},
		"edit v2, wait 1h, heal a":  {failed, ". To undo the edit, run `skein rollout undo web -n shop`. To try it again, run `skein rollout resume web -n shop`"},
	} {
		w := newWorld(t, "stages: ["+canary+", "+approval+"], onFailure: Rollback")
		w.do(events)
		why, _ := Standing(&fleetv1alpha1.RolloutPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}, Status: *w.status})
		if w.status.Message != want[0]+want[1] || why != want[0] {
			t.Errorf("%s: got %q, whose cause is %q", events, w.status.Message, why)
		}
	}
}

func TestAFailedHelmUpgradeIsUndoneWithHelm(t *testing.T) {
	w := newWorld(t, "stages: ["+canary+"]")
	w.releases = []helm.Release{{Namespace: "shop", Name: "web"}, {Namespace: "shop", Name: "web"}, {Namespace: "shop", Name: "not a `name`"}}
	w.do("edit v2, wait 1h")
	why, next := Standing(&fleetv1alpha1.RolloutPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}, Status: *w.status})
	const want = "Revision 2 failed in stage canary: a missed its deadline of 1m0s: it is ill [To undo a Helm upgrade: helm rollback web -n shop " +
		"To undo an edit that Helm did not make: skein rollout undo web -n shop To try it again: skein rollout resume web -n shop]"
	if got := fmt.Sprint(why, " ", next); got != want {
		t.Errorf("got %s", got)
	}
}

func TestARolloutKeepsToTheBudgetAndFreesWhatABadRevisionTook(t *testing.T) {
	w := newWorld(t, "stages: ["+canary+"]")
	w.budget = 1
	for _, step := range [][2]string{
		{"edit v2, heal a, wait 30s", "Progressing a=2 b=2 c=1"},
		{"wait 10m", "Halted a=2 b=2 c=1"},
		{"harm b, edit v3", "Progressing a=2 b=1 c=1"},
		{"heal b", "Progressing a=3 b=1 c=1"},
	} {
		w.do(step[0])
		if w.String() != step[1] {
			t.Fatalf("after %s: got %s (%s), want %s", step[0], w, w.status.Message, step[1])
		}
	}
}

func TestNoTimerRunsOutBeforeTheMembersHaveReported(t *testing.T) {
	w := newWorld(t, "stages: ["+canary+"]")
	w.do("edit v2")
	in := w.input()
	in.Now = w.now.Add(time.Hour)
	in.Informed = in.Now.Add(5 * time.Second)
	if status, wake := Next(in); status.Phase != fleetv1alpha1.RolloutProgressing || !wake.Equal(in.Informed) {
		t.Errorf("got %s until %s", status.Phase, wake)
	}
}

func TestTheHistoryKeepsItsLimitAndWhatIsInUse(t *testing.T) {
	w := newWorld(t, "stages: ["+canary+", "+approval+"], revisionHistoryLimit: 2")
	w.do("edit v2, heal a, wait 30s, approve prod, edit v3, edit v4, wait 60s, edit v5")
	var got []string
	for _, r := range w.status.History {
		got = append(got, fmt.Sprint(r.Revision, " ", r.Phase, " ", len(r.Approvals)))
	}
	if want := []string{"1 Complete 0", "2 Replaced 1", "4 Halted 0", "5 Progressing 0"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAStageWithoutClustersIsAWarningWhileThatLasts(t *testing.T) {
	w := newWorld(t, "stages: ["+canary+", "+approval+"]")
	w.do("remove b")
	if c := meta.FindStatusCondition(w.status.Conditions, fleetv1alpha1.RolloutConditionEmptyStages); c == nil || !strings.HasSuffix(c.Message, "stage prod") {
		t.Errorf("got %v", c)
	}
	w.do("heal b")
	if len(w.status.Conditions) != 1 {
		t.Errorf("got %v", w.status.Conditions)
	}
}

func TestNoHistoryOfEventsLetsARevisionSkipAStageOrAnApproval(t *testing.T) {
	events := []string{
		"edit", "heal a", "heal a", "heal b", "heal c", "harm a", "harm b", "remove c", "approve prod", "pause", "resume", "retry", "wait 10s", "wait 30s", "wait 11m",
	}
	rapid.Check(t, func(rt *rapid.T) {
		w := newWorld(t, "stages: ["+canary+", "+approval+"], revisionHistoryLimit: 1, onFailure: "+rapid.SampledFrom([]string{"Halt", "Rollback"}).Draw(rt, "onFailure"))
		w.budget = rapid.IntRange(0, 2).Draw(rt, "budget")
		soaked, since := map[int64]bool{}, w.now
		for i, event := range rapid.SliceOfN(rapid.SampledFrom(events), 20, 80).Draw(rt, "events") {
			if event == "edit" {
				event = fmt.Sprint("edit change", i)
			}
			before, was := w.status.DeepCopy(), w.healthy["a"]
			w.do(event)
			s := w.status
			if w.healthy["a"] != was {
				since = w.now
			}
			soaked[w.healthy["a"]] = soaked[w.healthy["a"]] || w.now.Sub(since) >= 30*time.Second
			for _, c := range s.Clusters {
				if !slices.ContainsFunc(s.History, func(r fleetv1alpha1.RolloutRevision) bool { return r.Revision == c.Revision }) {
					rt.Fatalf("%s: the revision of %s is not kept", w, c.Name)
				}
				if c.Revision == RevisionOf(before, c.Name) || c.Revision == before.GoodRevision {
					continue
				}
				if c.Revision != s.Revision || ptr.Deref(w.spec.Paused, false) || c.Name != "a" && (!soaked[c.Revision] || len(s.Approvals) == 0) {
					rt.Fatalf("%s: %s moved out of turn", w, c.Name)
				}
			}
			// Until it asks to be woken, the passing of time changes nothing.
			in := w.input()
			if _, wake := Next(in); wake.IsZero() {
				in.Now = in.Now.Add(24 * time.Hour)
			} else {
				in.Now = wake.Add(-time.Millisecond)
			}
			if later, _ := Next(in); !equality.Semantic.DeepEqual(later, s) {
				rt.Fatalf("%s changes by %s", w, in.Now)
			}
		}
		// Whatever has happened, a good change gets through.
		w.do("resume, edit good, approve prod")
		for range 8 {
			w.do("heal a, heal b, heal c, wait 30s")
		}
		if w.status.Phase != fleetv1alpha1.RolloutComplete {
			rt.Fatalf("%s: %s", w, w.status.Message)
		}
	})
}
