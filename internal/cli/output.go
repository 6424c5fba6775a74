package cli

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"
)

// A tabular result is printed as a table for people, or as JSON or YAML for scripts.
type tabular interface {
	WriteTable(io.Writer) error
}

type outputFlag struct{ format *string }

func addOutputFlag(flags *pflag.FlagSet) outputFlag {
	return outputFlag{flags.StringP("output", "o", "table", "Output format: table, json or yaml.")}
}

func (f outputFlag) writer() (func(tabular, io.Writer) error, error) {
	switch *f.format {
	case "table":
		return tabular.WriteTable, nil
	case "json":
		return func(result tabular, out io.Writer) error {
			encoder := json.NewEncoder(out)
			encoder.SetIndent("", "    ")
			return encoder.Encode(result)
		}, nil
	case "yaml":
		return func(result tabular, out io.Writer) error {
			text, err := yaml.Marshal(result)
			if err == nil {
				_, err = out.Write(text)
			}
			return err
		}, nil
	}
	return nil, fmt.Errorf("--output takes table, json or yaml, not %q", *f.format)
}
