package cli

import "github.com/spf13/cobra"

// clusterCommands returns the commands that read member clusters through the user's own contexts.
func clusterCommands(*globals) []*cobra.Command { return nil }
