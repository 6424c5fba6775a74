package execution

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein-dev/skein/internal/model/hold"
)

// digest has a hash of the manifest that was last applied, and a hash of the copy as it was last examined. While both still match
// there is nothing to do. Comparing the copy directly with the manifest would cause endless writes wherever the member defaults a
// field, or a webhook rewrites one.
type digest struct {
	manifest, live string
	// fixed is set only for a Pod. See sumFixed.
	fixed string
}

func parseDigest(text string) (d digest) {
	d.manifest, text, _ = strings.Cut(text, ".")
	d.live, d.fixed, _ = strings.Cut(text, ".")
	return d
}

func (d digest) String() string {
	if d.fixed == "" {
		return d.manifest + "." + d.live
	}
	return d.manifest + "." + d.live + "." + d.fixed
}

// sumManifest hashes a stored manifest together with the rules for what is retained of its copy.
func sumManifest(raw []byte, retention string) string {
	hash := sha256.New()
	hash.Write([]byte(retention))
	hash.Write(raw)
	return hex.EncodeToString(hash.Sum(nil)[:12])
}

// sumLive hashes the copy's UID, its stamp if it has one, and its values of the fields that manifest sets.
func sumLive(manifest, live *unstructured.Unstructured) string {
	hash := sha256.New()
	hash.Write([]byte(live.GetUID()))
	stamp, _, _ := unstructured.NestedString(live.Object, "metadata", "annotations", hold.StampAnnotation)
	hash.Write([]byte(stamp))
	_ = json.NewEncoder(hash).Encode(project(live.Object, manifest.Object)) // what was decoded from JSON always encodes
	return hex.EncodeToString(hash.Sum(nil)[:12])
}

// project returns the parts of live that shape has too. A list is taken whole.
func project(live, shape map[string]any) map[string]any {
	part := make(map[string]any, len(shape))
	for key, field := range shape {
		part[key] = live[key]
		if inner, isMap := field.(map[string]any); isMap {
			value, _ := live[key].(map[string]any)
			part[key] = project(value, inner)
		}
	}
	return part
}
