// Package migrate moves a Karmada control plane's content into the fleet. It reads Karmada through a transport that refuses to
// write, and writes the fleet and the members' credentials; the controllers then adopt the copies. What to copy (Select) and which
// bindings to make (Place) are functions of two inventories, Karmada's and the fleet's.
package migrate
