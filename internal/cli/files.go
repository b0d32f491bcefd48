package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/kube/manifest"
	"fedstack.io/fedstack/internal/util/text"
)

func addFilesFlag(command *cobra.Command, files *[]string) {
	command.Flags().StringArrayVarP(files, "filename", "f", nil,
		"A YAML or JSON file, a directory to read recursively, or - for standard input. Can be repeated.")
}

// stackFiles is the content of the files given with -f.
type stackFiles struct {
	stacks []manifest.Document
	// others are the remaining objects, which the stacks may use as sources.
	others []*unstructured.Unstructured
}

// readStacks fails if the files contain no stack.
func readStacks(command *cobra.Command, files []string) (stackFiles, error) {
	documents, err := manifest.Read(files, command.InOrStdin())
	if err != nil {
		return stackFiles{}, oneLine(err)
	}
	var content stackFiles
	for _, document := range documents {
		if document.IsStack() {
			content.stacks = append(content.stacks, document)
		} else {
			content.others = append(content.others, document.Object)
		}
	}
	if len(content.stacks) == 0 {
		return stackFiles{}, fmt.Errorf("found no %s in %s: to make one from plain manifests, run fedstackctl create",
			v1alpha1.StackKind, text.List(files))
	}
	return content, nil
}

// inDocument adds to an error the file and the stack that it is about. It returns nil for nil.
func inDocument(document manifest.Document, err error) error {
	if err == nil {
		return nil
	}
	location := text.Line(document.Source)
	if name := document.Object.GetName(); name != "" {
		location += ": stack " + text.Line(name)
	}
	return fmt.Errorf("%s: %s", location, text.Line(err.Error()))
}

// choose returns the stack that args names, or with no args the only one.
func (f stackFiles) choose(args []string, purpose string) (manifest.Document, error) {
	var names []string
	var matches []manifest.Document
	for _, document := range f.stacks {
		names = append(names, document.Object.GetName())
		if len(args) == 0 || document.Object.GetName() == args[0] {
			matches = append(matches, document)
		}
	}
	if len(matches) != 1 {
		return manifest.Document{}, fmt.Errorf("cannot tell which stack to %s: name exactly one of those in the input (%s)", purpose, text.Line(text.List(names)))
	}
	return matches[0], nil
}
