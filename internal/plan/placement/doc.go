// Package placement computes a template's binding. It is the first step on the path of a change, and package dispatch, which
// turns the binding into Works, is the second.
//
// Plan is the entry point. It finds the policy that claims the template (package claim), copies that policy's settings to the
// binding, chooses the clusters and their shares (packages failover and schedule), adds the clusters of the workloads that
// depend on the template, and checks the result against the namespace's quotas (package quota).
//
// The package is pure and imports no client, so the controller and the CLI reach the same answer.
package placement
