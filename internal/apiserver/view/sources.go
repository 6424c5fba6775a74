package view

import "crypto/sha256"

// A sourceSet is a Bloom filter of sources' names, so that it fits in a resourceVersion however large the fleet is.
type sourceSet [32]byte

// setOf returns the set with one source.
func setOf(source string) (s sourceSet) {
	hash := sha256.Sum256([]byte(source))
	for _, bit := range hash[:3] {
		s[bit/8] |= 1 << (bit % 8)
	}
	return s
}

func (s *sourceSet) add(source string) {
	for i, bits := range setOf(source) {
		s[i] |= bits
	}
}

// mayHave is true of every source that was added, and by chance of others.
func (s sourceSet) mayHave(source string) bool {
	with := s
	with.add(source)
	return with == s
}
