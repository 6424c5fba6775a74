package sharding

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// A shard Lease has its Selection in these annotations.
const (
	selectorAnnotation = fleetv1alpha1.GroupName + "/cluster-selector"
	partAnnotation     = fleetv1alpha1.GroupName + "/shard"
)

// A Selection is the clusters that a shard wants: those that have the labels, and are in the part.
type Selection struct {
	Labels labels.Selector
	Part   Part
}

// Matches reports whether a cluster is selected.
func (s Selection) Matches(cluster *clusterv1alpha1.Cluster) bool {
	return s.Labels.Matches(labels.Set(cluster.Labels)) && s.Part.has(cluster.Name)
}

// leaseSuffix tells the Leases of different selections apart.
func (s Selection) leaseSuffix() string {
	var suffix string
	if !s.Labels.Empty() {
		sum := sha256.Sum256([]byte(s.Labels.String()))
		suffix = fmt.Sprintf("-%x", sum[:5])
	}
	if s.Part != (Part{}) {
		suffix += fmt.Sprintf("-%d-of-%d", s.Part.number, s.Part.of)
	}
	return suffix
}

func (s Selection) annotate(lease *metav1.ObjectMeta) {
	metav1.SetMetaDataAnnotation(lease, selectorAnnotation, s.Labels.String())
	if s.Part != (Part{}) {
		metav1.SetMetaDataAnnotation(lease, partAnnotation, s.Part.String())
	}
}

// selectionOf reads what annotate wrote. If there is nothing, or it cannot be read, no cluster is selected.
func selectionOf(annotations map[string]string) Selection {
	text, isShard := annotations[selectorAnnotation]
	selector, err := labels.Parse(text)
	var part Part
	if !isShard || err != nil || part.Set(annotations[partAnnotation]) != nil {
		return Selection{Labels: labels.Nothing()}
	}
	return Selection{Labels: selector, Part: part}
}

// A Part is one of several shares of about equal size, into which clusters fall by the hash of their name. The zero Part has
// every cluster. It is a flag's value, written as 2/3.
type Part struct{ number, of uint64 }

func (p *Part) has(cluster string) bool {
	if p.of == 0 {
		return true
	}
	sum := sha256.Sum256([]byte(cluster))
	return binary.BigEndian.Uint64(sum[:])%p.of == p.number-1
}

// Set parses a part. The empty text is the zero Part.
func (p *Part) Set(text string) error {
	if text == "" {
		*p = Part{}
		return nil
	}
	before, after, _ := strings.Cut(text, "/")
	number, err1 := strconv.ParseUint(before, 10, 16)
	of, err2 := strconv.ParseUint(after, 10, 16)
	if err1 != nil || err2 != nil || number < 1 || number > of {
		return errors.New("give the shard's number, counted from 1, and how many there are, such as 2/3")
	}
	*p = Part{number: number, of: of}
	return nil
}

func (p *Part) String() string {
	if p.of == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", p.number, p.of)
}

// Type names the flag's value in the help.
func (*Part) Type() string { return "I/N" }
