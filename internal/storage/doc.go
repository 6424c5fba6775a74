// Package storage decides how Skein's objects are kept: etcd, keys, encoding, compression, encryption, upkeep and backups. It
// touches etcd, the data directory, backup files, and the Secrets on the host that contain the keys and record the store's use.
// What it writes is read by every later release, so a format can be added here but never changed.
package storage
