package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cli/chartinput"
	"fedstack.io/fedstack/internal/cli/create"
	"fedstack.io/fedstack/internal/util/text"
)

// maxReleaseNameLength is Helm's limit.
const maxReleaseNameLength = 53

// chartFlags are the flags of create that are about a chart. Where Helm has the same flag, they have its name.
type chartFlags struct {
	chart string
	// settings has all the flags but --chart, which they need.
	settings *pflag.FlagSet

	repository, version     string
	member, releaseName     string
	pullSecret              string
	plainHTTP, adopt        bool
	valuesFiles, valuesFrom []string
	values                  chartinput.Values
}

func (f *chartFlags) addTo(command *cobra.Command) {
	command.Flags().StringVar(&f.chart, "chart", "",
		"A Helm chart: an oci:// URL, a repository's URL followed by /NAME, a directory, or the path or URL of a .tgz file.")
	flags := pflag.NewFlagSet("chart", pflag.ContinueOnError)
	flags.StringVar(&f.repository, "repo", "", "The URL of the repository that has the chart. --chart is then only its name.")
	flags.StringVar(&f.version, "version", "", "The chart's version, or a range such as 1.2.x that the stack follows. Defaults to that of the last run, or else to every new version.")
	flags.StringVar(&f.member, "member", "", "The member that gets the chart. Defaults to the one that has it, or else to the chart's name.")
	flags.StringVar(&f.releaseName, "release-name", "", "The release name that the chart's templates see. Defaults to the chart's name.")
	flags.StringVar(&f.pullSecret, "pull-secret", "", `A Secret in the stack's namespace with the credentials for the chart's URL. "" removes it.`)
	flags.BoolVar(&f.plainHTTP, "plain-http", false, "Have the hub connect to the OCI registry without TLS.")
	flags.BoolVar(&f.adopt, "adopt", false, "Take over the chart's objects where they exist, such as those of a Helm release.")
	flags.StringSliceVar(&f.valuesFiles, "values", nil, "A YAML or JSON file with values for the chart, or - for standard input. Can be repeated.")
	flags.StringSliceVar(&f.valuesFrom, "values-from", nil,
		`A values file on the hub, as secret/NAME[/KEY] or configmap/NAME[/KEY]. Use this for passwords. Can be repeated, and "" removes all.`)
	flags.StringArrayVar(&f.values.Set, "set", nil, "Values as KEY=VALUE, separated by commas. Can be repeated.")
	flags.StringArrayVar(&f.values.SetString, "set-string", nil, "Like --set, but each value is a string.")
	flags.StringArrayVar(&f.values.SetJSON, "set-json", nil, "Like --set, but each value is JSON.")
	flags.StringArrayVar(&f.values.SetFile, "set-file", nil, "Like --set, but each value is the content of the file that is named.")
	flags.StringArrayVar(&f.values.SetLiteral, "set-literal", nil, "One value as KEY=VALUE, which is taken as it is.")
	flags.BoolVar(&f.values.Reuse, "reuse-values", false, "Merge the given values over those that the member has, instead of replacing them.")
	flags.BoolVar(&f.values.Reset, "reset-values", false, "Remove the member's values, even if no others are given.")
	command.Flags().AddFlagSet(flags)
	command.MarkFlagsMutuallyExclusive("reuse-values", "reset-values")
	cobra.CheckErr(command.MarkFlagFilename("values", "yaml", "yml", "json"))
	f.settings = flags
}

// validate takes the paths that the other flags read.
func (f *chartFlags) validate(command *cobra.Command, otherPaths []string) (err error) {
	stdinCount := len(slices.DeleteFunc(slices.Concat(otherPaths, f.valuesFiles), func(path string) bool { return path != "-" }))
	switch {
	case command.Flags().Changed("chart") && f.chart == "":
		return errors.New("--chart needs the URL or the path of a chart")
	case f.member != "" && len(validation.IsDNS1123Subdomain(f.member)) > 0:
		return fmt.Errorf("--member: %q is not a valid name: use only lowercase letters, digits, dashes and dots", f.member)
	case f.releaseName != "" && (len(validation.IsDNS1123Subdomain(f.releaseName)) > 0 || len(f.releaseName) > maxReleaseNameLength):
		return fmt.Errorf("%q is not a valid release name: use at most %d lowercase letters, digits, dashes and dots", f.releaseName, maxReleaseNameLength)
	case slices.Contains(f.valuesFiles, "-") && stdinCount > 1:
		return errors.New("only one of --values, --base and -f can read standard input")
	case f.settings.Changed("values") && len(f.valuesFiles) == 0:
		return errors.New("--values needs the name of a file")
	}
	f.settings.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && f.chart == "" {
			err = fmt.Errorf("--%s works only together with --chart", flag.Name)
		}
	})
	return err
}

// read returns the chart and its settings. It downloads a .tgz, but leaves a repository or a registry to the hub.
func (f *chartFlags) read(command *cobra.Command) (*create.Chart, error) {
	reference, err := chartinput.ParseReference(f.chart, f.repository, f.version)
	if err != nil {
		return nil, err
	}
	chart := &create.Chart{Reference: reference, Member: f.member, ReleaseName: f.releaseName, Values: f.values}
	if reference.Path != "" {
		if chart.Package, err = f.readPackage(command, reference.Path); err != nil {
			return nil, fmt.Errorf("chart %s: %w", reference.Path, err)
		}
	}
	for _, path := range f.valuesFiles {
		values, err := chartinput.ReadValuesFile(path, command.InOrStdin())
		if err != nil {
			return nil, fmt.Errorf("--values: %w", err)
		}
		chart.Values.Files = append(chart.Values.Files, values)
	}
	if f.settings.Changed("values-from") {
		chart.ValuesFrom = make([]v1alpha1.ValuesReference, len(f.valuesFrom))
	}
	for i, written := range f.valuesFrom {
		if chart.ValuesFrom[i], err = chartinput.ParseValuesReference(written); err != nil {
			return nil, fmt.Errorf("--values-from: %w", err)
		}
	}
	chart.PullSecret = ifChanged(f.settings, "pull-secret", f.pullSecret)
	chart.PlainHTTP = ifChanged(f.settings, "plain-http", f.plainHTTP)
	chart.Adopt = ifChanged(f.settings, "adopt", f.adopt)
	return chart, nil
}

func (f *chartFlags) readPackage(command *cobra.Command, path string) (*chartinput.Package, error) {
	if f.pullSecret != "" || f.plainHTTP {
		return nil, errors.New("--pull-secret and --plain-http are only for a chart that the hub fetches from a repository or a registry")
	}
	chart, err := chartinput.Load(command.Context(), path)
	if err != nil || f.version == "" {
		return chart, err
	}
	wanted, err := semver.NewConstraint(f.version)
	if err != nil {
		return nil, fmt.Errorf("--version: %w", err)
	}
	if version, err := semver.NewVersion(chart.Version); err != nil || !wanted.Check(version) {
		return nil, fmt.Errorf("its version is %s, which --version %s does not allow", chart.Version, f.version)
	}
	return chart, nil
}

// explain adds a hint to an error about the files of -f, for those who know that flag from Helm.
func (f *chartFlags) explain(err error, files []string) error {
	isChart := func(path string) bool {
		_, err := os.Stat(filepath.Join(path, "Chart.yaml"))
		return err == nil
	}
	switch {
	case slices.ContainsFunc(files, isChart):
		return fmt.Errorf("%w (-f reads manifests; for a chart, use --chart)", err)
	case f.chart != "":
		return fmt.Errorf("%w (-f reads manifests; for the chart's values, use --values)", err)
	}
	return err
}

// ifChanged returns nil for a flag that is not given.
func ifChanged[T any](flags *pflag.FlagSet, name string, value T) *T {
	if !flags.Changed(name) {
		return nil
	}
	return &value
}

// describeContent says what create has put in a stack.
func describeContent(result create.Result, chart *create.Chart) string {
	members, bundles := text.Count(len(result.Stack.Spec.Members), "member"), text.Count(len(result.Bundles), "bundle")
	objects := text.Count(result.ObjectCount, "object")
	if chart == nil {
		return fmt.Sprintf("%s in %s, %s", objects, members, bundles)
	}
	name, version := chart.Reference.Name, result.Chart().Version
	if chart.Package != nil {
		name, version = chart.Package.Name, chart.Package.Version
	}
	content := strings.TrimSpace("chart " + name + " " + version)
	if result.ObjectCount > 0 {
		content += " and " + objects
	}
	return text.Line(fmt.Sprintf("%s in %s, %s", content, members, bundles))
}
