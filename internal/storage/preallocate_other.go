//go:build !linux

package storage

// allocateAhead needs Linux's fallocate. Elsewhere only the reserve protects etcd's commits.
func allocateAhead(string, int64, int64) {}
