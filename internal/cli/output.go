package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/util/tree"
)

// These are the values of --output.
const (
	formatJSON = "json"
	formatYAML = "yaml"
)

const documentSeparator = "---"

func addOutputFlag(command *cobra.Command, output *string) {
	command.Flags().StringVarP(output, "output", "o", "", "Print json or yaml instead of text.")
	formats := cobra.FixedCompletions([]string{formatJSON, formatYAML}, cobra.ShellCompDirectiveNoFileComp)
	cobra.CheckErr(command.RegisterFlagCompletionFunc("output", formats))
}

// printStructured prints a value as JSON or YAML.
func printStructured[T any](out io.Writer, format string, value T) error {
	var encoded []byte
	var err error
	switch format {
	case formatJSON:
		encoded, err = json.MarshalIndent(value, "", "  ")
		encoded = append(encoded, '\n')
	case formatYAML:
		encoded, err = yaml.Marshal(value)
	default:
		err = fmt.Errorf("--output must be json or yaml, not %q", format)
	}
	if err != nil {
		return err
	}
	_, err = out.Write(encoded)
	return err
}

// printObjects prints YAML documents, which is the default, or JSON that is one object or a List.
func printObjects(out io.Writer, format string, objects []*unstructured.Unstructured) error {
	if format == formatJSON && len(objects) > 1 {
		return printStructured(out, format, tree.Map{"apiVersion": "v1", "kind": "List", "items": objects})
	}
	for i, object := range objects {
		if i > 0 {
			fmt.Fprintln(out, documentSeparator)
		}
		if err := printStructured(out, cmp.Or(format, formatYAML), object); err != nil {
			return err
		}
	}
	return nil
}

func printWarning(errOut io.Writer, message string) {
	fmt.Fprintln(errOut, "warning:", text.Line(message))
}

// printNote is for what a user should know, but need not change.
func printNote(errOut io.Writer, message string) {
	fmt.Fprintln(errOut, "note:", text.Line(message))
}

// oneLine removes line breaks and control characters from an error that may quote a user's input, so that it is safe to print.
func oneLine(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(text.Line(err.Error()))
}

// printRow writes one row to a tab writer. A cell may contain a user's text, so each is reduced to one line without tabs.
func printRow(table io.Writer, cells ...string) {
	sanitized := make([]string, len(cells))
	for i, cell := range cells {
		sanitized[i] = text.Line(cell)
	}
	fmt.Fprintln(table, strings.Join(sanitized, "\t"))
}
