package cli

import (
	"encoding/json"
	"fmt"
	"io"

	"sigs.k8s.io/yaml"
)

// printStructured prints a value for -o json or -o yaml.
func printStructured[T any](out io.Writer, format string, value T) (err error) {
	var printed []byte
	switch format {
	case "json":
		printed, err = json.MarshalIndent(value, "", "  ")
		printed = append(printed, '\n')
	case "yaml":
		printed, err = yaml.Marshal(value)
	default:
		err = fmt.Errorf("-o must be json or yaml, not %q", format)
	}
	if err == nil {
		_, err = out.Write(printed)
	}
	return err
}
