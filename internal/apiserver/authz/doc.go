// Package authz decides who may do what in the fleet, by putting questions to the host's authorizer.
// Nothing that is stored in the fleet takes part in a decision.
// It touches nothing itself.
package authz
