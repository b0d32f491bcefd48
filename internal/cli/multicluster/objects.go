package multicluster

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/printers"

	"fedstack.io/fedstack/internal/cli/terminal"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/internal/view/live"
)

// ObjectFormats lists the values of get's --output.
var ObjectFormats = []string{"wide", FormatJSON, FormatYAML, "name", "jsonpath=", "go-template=", "custom-columns="}

// ObjectOptions are the flags of get that say how to print.
type ObjectOptions struct {
	Layout
	Output string
	// Single is true if the command names one object. A template is then applied to it, and not to a list.
	Single bool
	// ShowKind puts the kind before each name, which is done anyway once there are several kinds.
	ShowKind bool

	Watch, WatchEvents            bool
	ShowLabels, ShowManagedFields bool
	LabelColumns                  []string
}

// NeedsObjects reports whether the output takes more than the server's tables have.
func (o ObjectOptions) NeedsObjects() bool {
	return !slices.Contains([]string{"", "wide", "name"}, o.Output)
}

// NewObjectPrinter returns the printer for a format, or says what is wrong with the format.
func NewObjectPrinter(out io.Writer, options ObjectOptions) (Printer[live.Row], error) {
	format, argument, hasArgument := strings.Cut(options.Output, "=")
	switch {
	case !slices.Contains(ObjectFormats, options.Output) && !slices.Contains(ObjectFormats, format+"=") && options.Output != "":
		return nil, fmt.Errorf("--output must be one of %s, not %q", strings.Join(ObjectFormats, ", "), options.Output)
	case slices.Contains(ObjectFormats, format+"=") && (!hasArgument || argument == ""):
		return nil, fmt.Errorf("--output %s needs a template after an equals sign", format)
	}
	switch format {
	case FormatJSON, FormatYAML:
		return &objectDocuments{out: out, options: options}, nil
	case "name":
		return objectNames{out: out}, nil
	case "jsonpath", "go-template":
		_, err := parseTemplate(options.Output)
		return &objectTemplates{out: out, options: options}, err
	}
	custom, err := parseCustomColumns(argument)
	return &objectTable{table: table{Layout: options.Layout, out: out}, options: options, custom: custom}, err
}

// sortByCluster keeps the server's order within a cluster.
func sortByCluster[T any](items []Item[T]) {
	slices.SortStableFunc(items, func(a, b Item[T]) int { return cmp.Compare(a.Cluster, b.Cluster) })
}

// qualifiedName is as in kubectl's "deployment.apps/web".
func qualifiedName(object *unstructured.Unstructured) string {
	return strings.ToLower(object.GroupVersionKind().GroupKind().String()) + "/" + object.GetName()
}

// withCluster returns an object's fields, and one more that names its cluster.
func (o ObjectOptions) withCluster(item Item[live.Row]) tree.Map {
	fields := maps.Clone(item.Value.Object.Object)
	if !o.ShowManagedFields {
		fields["metadata"] = tree.Without(tree.Object(fields, "metadata"), "managedFields")
	}
	if o.WatchEvents {
		fields = tree.Map{"type": string(item.Value.Change), "object": fields}
	}
	fields["cluster"] = item.Cluster
	return fields
}

func (o ObjectOptions) listOf(items []Item[live.Row]) tree.Map {
	objects := make([]tree.Value, len(items))
	for i, item := range items {
		objects[i] = o.withCluster(item)
	}
	return tree.Map{"apiVersion": "v1", "kind": "List", "items": objects}
}

// objectDocuments prints one List, or for a watch each object by itself.
type objectDocuments struct {
	out     io.Writer
	options ObjectOptions
	items   []Item[live.Row]
}

func (p *objectDocuments) Print(items []Item[live.Row]) error {
	if !p.options.Watch {
		p.items = append(p.items, items...)
		return nil
	}
	sortByCluster(items)
	for _, item := range items {
		if err := writeDocument(p.out, p.options.Output, p.options.withCluster(item), true); err != nil {
			return err
		}
	}
	return nil
}

func (p *objectDocuments) Finish(failures []Failure) error {
	if p.options.Watch {
		return nil
	}
	sortByCluster(p.items)
	list := p.options.listOf(p.items)
	if len(failures) > 0 {
		list["failures"] = failures
	}
	return writeDocument(p.out, p.options.Output, list, false)
}

type objectNames struct{ out io.Writer }

func (p objectNames) Print(items []Item[live.Row]) error {
	sortByCluster(items)
	var printed strings.Builder
	for _, item := range items {
		fmt.Fprintln(&printed, item.Cluster, escapeLine(qualifiedName(item.Value.Object)))
	}
	_, err := io.WriteString(p.out, printed.String())
	return err
}

func (objectNames) Finish([]Failure) error { return nil }

// objectTemplates applies a template to what kubectl would have in each cluster, and puts the cluster before each line.
type objectTemplates struct {
	out     io.Writer
	options ObjectOptions
}

func parseTemplate(output string) (printers.ResourcePrinter, error) {
	format, argument, _ := strings.Cut(output, "=")
	flags := genericclioptions.NewKubeTemplatePrintFlags()
	*flags.TemplateArgument = argument
	template, err := flags.ToPrinter(format)
	if err != nil {
		return nil, fmt.Errorf("--output %s: %w", format, err)
	}
	return template, nil
}

func (p *objectTemplates) Print(items []Item[live.Row]) error {
	sortByCluster(items)
	for len(items) > 0 {
		count, input := 1, p.options.withCluster(items[0])
		if !p.options.Single && !p.options.Watch {
			for count < len(items) && items[count].Cluster == items[0].Cluster {
				count++
			}
			input = p.options.listOf(items[:count])
		}
		if err := p.print(items[0].Cluster, input); err != nil {
			return err
		}
		items = items[count:]
	}
	return nil
}

func (p *objectTemplates) print(cluster string, input tree.Map) error {
	// A JSONPath with a range can be run only once.
	template, err := parseTemplate(p.options.Output)
	if err != nil {
		return err
	}
	var result, printed strings.Builder
	if err := template.PrintObj(&unstructured.Unstructured{Object: input}, &result); err != nil {
		// The printers' errors go on to dump the object, which may be a Secret.
		reason, _, _ := strings.Cut(err.Error(), "\n")
		return fmt.Errorf("cluster %s: %s", cluster, escapeLine(strings.TrimSuffix(reason, " Printing more information for debugging the template:")))
	}
	for line := range strings.SplitSeq(strings.TrimSuffix(result.String(), "\n"), "\n") {
		// A script that asks for a field needs its exact value.
		if terminal.IsTerminal(p.out) {
			line = escapeLine(line)
		}
		fmt.Fprintln(&printed, cluster, line)
	}
	_, err = io.WriteString(p.out, printed.String())
	return err
}

func (*objectTemplates) Finish([]Failure) error { return nil }
