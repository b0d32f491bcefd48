package sandbox

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"fedstack.io/fedstack/internal/cli/install"
)

// FindCommit returns an error that says why, if a commit cannot be built from a checkout's history.
func FindCommit(ctx context.Context, checkout, commit string) error {
	if err := runIn(ctx, checkout, "git", "rev-parse", "--git-dir"); err != nil {
		return fmt.Errorf("commit %.7s is built from git history, and there is none here, as in an archive (%w)", commit, err)
	}
	if err := runIn(ctx, checkout, "git", "cat-file", "-e", commit+"^{commit}"); err != nil {
		return fmt.Errorf("commit %.7s is not in this clone's history: in a shallow one, run git fetch --unshallow", commit)
	}
	return nil
}

// BuildCommit builds the programs of a commit the first time, and returns their folder in the cache. The folder named source
// beside it has the commit's files.
func BuildCommit(ctx context.Context, checkout, commit string, progress io.Writer) (bin string, err error) {
	built := func(bin string) bool {
		_, err := os.Stat(filepath.Join(bin, install.ControllerName))
		return err == nil
	}
	return Cached("release-"+commit, built, func(entry string) error {
		fmt.Fprintf(progress, "Building commit %.7s (once)\n", commit)
		source, archive := filepath.Join(entry, "source"), filepath.Join(entry, "source.tar")
		if err := os.MkdirAll(source, 0o750); err != nil {
			return err
		}
		if err := runIn(ctx, checkout, "git", "archive", "--output", archive, commit); err != nil {
			return err
		}
		if err := runIn(ctx, source, "tar", "-xf", archive); err != nil {
			return err
		}
		if err := runIn(ctx, source, "go", "build", "-ldflags=-s -w", "-o", "../bin/", "./cmd/..."); err != nil {
			return err
		}
		return os.Remove(archive)
	})
}

func runIn(ctx context.Context, dir, program string, args ...string) error {
	command := exec.CommandContext(ctx, program, args...)
	command.Dir = dir
	// GOFLAGS may hold -race, which is meant for the checkout's programs.
	command.Env = append(command.Environ(), "GOFLAGS=-buildvcs=false", "GOWORK=off")
	_, err := output(command)
	return err
}
