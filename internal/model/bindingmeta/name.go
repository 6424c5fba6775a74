package bindingmeta

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/skein-dev/skein/internal/model/template"
)

const hashLength = 16

var unsafeInName = regexp.MustCompile(`[^a-z0-9]+`)

// Name returns the name for a template's new binding. That is NAME-KIND, as in Karmada, unless that name is invalid or taken.
// Then it is a name that ends in a hash.
func Name(key template.Key, taken func(name string) bool) string {
	plain := strings.ToLower(strings.ReplaceAll(key.Name, ":", ".") + "-" + key.Kind)
	if len(validation.IsDNS1123Subdomain(plain)) == 0 && !taken(plain) {
		return plain
	}
	key.Namespace = "" // the binding is in the same namespace, so the hash need not cover it
	return HashedName(plain, key)
}

// HashedName returns a valid name of at most 63 characters: a prefix made from stem, and a hash of key that makes it unique.
func HashedName(stem string, key template.Key) string {
	stem = unsafeInName.ReplaceAllString(strings.ToLower(stem), "-")
	stem = strings.TrimRight(stem[:min(len(stem), validation.DNS1123LabelMaxLength-hashLength-1)], "-")
	sum := sha256.Sum256([]byte(key.String()))
	return strings.TrimLeft(stem+"-"+hex.EncodeToString(sum[:])[:hashLength], "-")
}
