// Package authored tells what a template's author wrote from the defaults that an API server added, so that only the former is
// sent to members. A member then applies its own defaults, which may be those of an older Kubernetes, and keeps what its
// controllers put in their place.
//
// Managed fields say what was written. A field is left out only if nobody wrote it, and defaulting the rest gives it back.
// The package is pure, and imports no client.
package authored
