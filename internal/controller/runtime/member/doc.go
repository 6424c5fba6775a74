// Package member keeps one connection to each member cluster, with its clients and informers, and has the only code that writes
// to members. It watches only Skein's own copies, nodes, and pods trimmed to their requests, so its memory use grows with what
// Skein manages.
package member
