// Package artifacts embeds the Helm chart that installs Skein in a host cluster, for `skein init` to render.
// It is data only, and touches nothing.
package artifacts

import "embed"

// Chart contains the directory chart.
//
//go:embed all:chart
var Chart embed.FS
