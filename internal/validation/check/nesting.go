package check

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// MaxNesting is how deep a template or a policy's spec may nest. Decoders stop at 10,000 levels, so an object
// just short of that could be stored, and would then break every list that it is in.
const MaxNesting = 200

// MaxReportNesting is for the status that a member reports of a copy, which ends up nested in the template's status.
const MaxReportNesting = MaxNesting / 2

// Nesting refuses valid JSON whose objects and lists are more than most deep.
func Nesting(path *field.Path, data []byte, most int) field.ErrorList {
	depth, quoted := 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '}' || c == ']':
			depth--
		case c == '{' || c == '[':
			depth++
			if depth > most {
				return field.ErrorList{field.Invalid(path, field.OmitValueType{},
					fmt.Sprintf("nests more than %d levels deep: flatten it, or keep the deep part in a string", most))}
			}
		}
	}
	return nil
}
