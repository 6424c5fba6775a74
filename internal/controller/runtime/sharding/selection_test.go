package sharding

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

func TestThePartsShareTheClustersEvenlyAndLeaveNoneOut(t *testing.T) {
	const clusters = 1000
	for _, count := range []int{1, 2, 3, 8} {
		owners := map[string]int{}
		for number := 1; number <= count; number++ {
			var lease metav1.ObjectMeta
			parseSelection(fmt.Sprintf(";%d/%d", number, count)).annotate(&lease)
			selection, share := selectionOf(lease.Annotations), 0
			for i := range clusters {
				name := fmt.Sprint("edge-", i)
				if selection.Matches(&clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name}}) {
					owners[name]++
					share++
				}
			}
			if even := clusters / count; share < even*3/4 || share > even*5/4 {
				t.Errorf("shard %d/%d has %d of %d clusters", number, count, share, clusters)
			}
		}
		for i := range clusters {
			if name := fmt.Sprint("edge-", i); owners[name] != 1 {
				t.Errorf("of %d shards, %d select %s", count, owners[name], name)
			}
		}
	}
}

func TestAPartNarrowsASelector(t *testing.T) {
	selected := func(text string, with labels.Set) bool {
		return parseSelection(text).Matches(&clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: theMember, Labels: with}})
	}
	if selected("side=east;1/2", east) == selected("side=east;2/2", east) || selected("side=east;1/2", west) || selected("side=east;2/2", west) {
		t.Error("exactly one part should have an eastern cluster, and none a western one")
	}
}

func TestEachSelectionHasItsOwnLease(t *testing.T) {
	for text, want := range map[string]string{
		"":              "skein-controller",
		";2/3":          "skein-controller-2-of-3",
		"side=east":     "skein-controller-251dfb0a5b",
		"side=east;1/2": "skein-controller-251dfb0a5b-1-of-2",
	} {
		if got := NewCandidate("pod", parseSelection(text)).LeaseName; got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestAPartThatCannotBeIsRefused(t *testing.T) {
	for _, text := range []string{"2", "0/2", "3/2", "1/0", "-1/2", "1/2/3", "one/two", "1/99999999"} {
		if err := new(Part).Set(text); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

func TestAMemberIsHandedOverWhenTheNumberOfShardsChanges(t *testing.T) {
	w := newWorld(t.Context())
	fleet, only := w.start("fleet", ""), w.start("only", ";1/1")
	w.run(2, fleet, only)
	expect(t, w, "with one shard", "only")

	first, second := w.start("first", ";1/2"), w.start("second", ";2/2")
	w.run(2, fleet, only, first, second)
	expect(t, w, "while the old shard runs", "only")
	want := "first"
	if second.term.Selection.Matches(w.cluster) {
		want = "second"
	}
	w.run(40, fleet, first, second)
	expect(t, w, "once it has gone", want)
}
