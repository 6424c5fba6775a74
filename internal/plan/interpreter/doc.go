// Package interpreter implements the behaviour that depends on a template's kind: its replicas, which fields are sent to a
// member, which fields a member controls, its health, its dependencies, and how the members' statuses are aggregated. It is
// pure: it imports no client, and the same objects always get the same answer.
package interpreter
