package interpreter

import (
	"errors"
	"regexp"
	"slices"
)

var (
	// quantityFields contain the quantities of a pod spec, and of a replica's requirements.
	quantityFields = []string{"requests", "limits", "overhead", "sizeLimit", "divisor", "resourceRequest"}
	longExponent   = regexp.MustCompile(`[eE][+-]?\d{4}`)
	errExponent    = errors.New("a quantity's exponent may have at most three digits")
)

// CheckQuantities rejects a JSON value that contains a quantity such as 1e-999999999, which would stall the quantity parser.
// isQuantity says that the value itself is a quantity. Other fields are not checked, because such a string may be a commit
// hash.
func CheckQuantities(value any, isQuantity bool) error {
	switch value := value.(type) {
	case string:
		if isQuantity && longExponent.MatchString(value) {
			return errExponent
		}
	case []any:
		for _, item := range value {
			if err := CheckQuantities(item, isQuantity); err != nil {
				return err
			}
		}
	case map[string]any:
		for key, item := range value {
			if err := CheckQuantities(item, isQuantity || slices.Contains(quantityFields, key)); err != nil {
				return err
			}
		}
	}
	return nil
}
