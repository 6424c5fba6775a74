// Package render makes a member's copy of a template: prune, replicas, cluster overrides, namespaced
// overrides, metadata, always in that order. Last it leaves out the defaults that nobody wrote.
// It is pure: it imports no client, and never changes the objects that it is given.
package render
