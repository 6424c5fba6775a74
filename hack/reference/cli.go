package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/skein-dev/skein/internal/apiserver"
	"github.com/skein-dev/skein/internal/cli"
	"github.com/skein-dev/skein/internal/controller"
	"github.com/skein-dev/skein/internal/demo"
)

const cliIntroduction = `# Command reference

%s

` + "`skein apiserver` and `skein controller` are also built as the programs `apiserver` and `controller`." + `
[Installing](../install.md#getting-the-program) covers shell completion.

| Command | Purpose |
|---|---|
`

func cliPage() string {
	root := cli.NewCommand()
	root.AddCommand(apiserver.NewCommand(), controller.NewCommand(), demo.NewCommand())
	connection := pflag.NewFlagSet("kubectl", pflag.ContinueOnError)
	genericclioptions.NewConfigFlags(false).AddFlags(connection)

	var page strings.Builder
	fmt.Fprintf(&page, cliIntroduction, prose(root.Long))
	for _, cmd := range root.Commands() {
		page.WriteString(row(fmt.Sprintf("[`%s`](#skein-%[1]s)", cmd.Name()), prose(cmd.Short)))
	}
	// The defaults are left out, because one of them is a path in the home directory of whoever runs the generator.
	page.WriteString("\n## Connection flags\n\nThese are kubectl's. A command's own flag of the same name takes the place of one.\n\n| Flag | Meaning |\n|---|---|\n")
	connection.VisitAll(func(flag *pflag.Flag) { page.WriteString(row(spelling(flag), prose(flag.Usage))) })
	for _, cmd := range root.Commands() {
		writeCommand(&page, cmd, connection)
	}
	return page.String()
}

func writeCommand(page *strings.Builder, cmd *cobra.Command, connection *pflag.FlagSet) {
	if cmd.Hidden {
		return
	}
	level := strings.Repeat("#", len(strings.Fields(cmd.CommandPath())))
	fmt.Fprintf(page, "\n%s %s\n\n```text\n%s\n```\n\n%s\n", level, cmd.CommandPath(), cmd.UseLine(), prose(strings.TrimSpace(cmp.Or(cmd.Long, cmd.Short+"."))))
	if cmd.HasExample() {
		fmt.Fprintf(page, "\nFor example:\n\n```text\n%s\n```\n", strings.ReplaceAll(strings.TrimSpace(cmd.Example), "\n  ", "\n"))
	}
	var rows string
	var connects bool
	add := func(flag *pflag.Flag) {
		if shared := connection.Lookup(flag.Name); shared != nil && shared.Usage == flag.Usage {
			connects = true
		} else if !flag.Hidden {
			rows += row(spelling(flag), preset(flag), prose(flag.Usage))
		}
	}
	cmd.LocalFlags().VisitAll(add)
	cmd.InheritedFlags().VisitAll(add)
	if rows != "" {
		page.WriteString("\n| Flag | Default | Meaning |\n|---|---|---|\n" + rows)
	}
	if connects {
		page.WriteString("\nIt takes the [connection flags](#connection-flags).\n")
	}
	for _, sub := range cmd.Commands() {
		writeCommand(page, sub, connection)
	}
}

func spelling(flag *pflag.Flag) string {
	text := "--" + flag.Name
	if flag.Shorthand != "" {
		text = "-" + flag.Shorthand + ", " + text
	}
	if value, _ := pflag.UnquoteUsage(&pflag.Flag{Value: flag.Value}); value != "" {
		text += " " + value
	}
	return "`" + text + "`"
}

// preset returns a flag's default as a code span, or "" if the default is a zero value.
func preset(flag *pflag.Flag) string {
	if slices.Contains([]string{"", "[]", "false", "0", "0s"}, flag.DefValue) {
		return ""
	}
	return "`" + strings.Trim(flag.DefValue, "[]") + "`"
}
