package render

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Revision returns a short hash of the parts of the template that are sent to members. Changes to the status or to server-set
// metadata do not affect it.
func Revision(template *unstructured.Unstructured) string {
	hash := sha256.New()
	hash.Write([]byte(template.GetUID()))
	if template.GetAPIVersion() == "v1" && template.GetKind() == "Secret" {
		// Those who may not read a Secret can see its revision, and could test guesses against it.
		hash.Write([]byte(template.GetResourceVersion()))
	} else {
		_ = json.NewEncoder(hash).Encode(Portable(template)) // What was decoded from JSON always encodes.
	}
	return hex.EncodeToString(hash.Sum(nil)[:8])
}
