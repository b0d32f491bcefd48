package cli

import (
	"encoding/json"
	"fmt"
	"runtime"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"fedstack.io/fedstack/internal/version"
)

type buildInfo struct {
	Version   string `json:"version"`
	GoVersion string `json:"goVersion"`
	Platform  string `json:"platform"`
}

func newVersion() *cobra.Command {
	var output string
	command := &cobra.Command{
		Use:     "version",
		Short:   "Print the version of this program",
		Example: "  fedstackctl version -o json",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			info := buildInfo{Version: version.String(), GoVersion: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
			var printed []byte
			switch output {
			case "":
				printed = fmt.Appendf(nil, "fedstackctl %s (%s, %s)\n", info.Version, info.GoVersion, info.Platform)
			case "json":
				printed, err = json.MarshalIndent(info, "", "  ")
				printed = append(printed, '\n')
			case "yaml":
				printed, err = yaml.Marshal(info)
			default:
				err = fmt.Errorf("-o must be json or yaml, not %q", output)
			}
			if err == nil {
				_, err = command.OutOrStdout().Write(printed)
			}
			return err
		},
	}
	command.Flags().StringVarP(&output, "output", "o", "", "json or yaml")
	return command
}
