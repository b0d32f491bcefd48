package chartinput

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"helm.sh/helm/v4/pkg/ignore"

	"fedstack.io/fedstack/internal/chart/chartfiles"
	"fedstack.io/fedstack/internal/chart/protocol"
)

// readDirectory returns the files that helm package would take. It also leaves out .git, which changes with every commit.
func readDirectory(root string) (chartfiles.Files, error) {
	rules, err := ignore.ParseFile(filepath.Join(root, ignore.HelmIgnore))
	if errors.Is(err, fs.ErrNotExist) {
		rules, err = ignore.Empty(), nil
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ignore.HelmIgnore, err)
	}
	rules.AddDefaults()
	r := chartfiles.NewReader(protocol.MaxUnpackedBytes)
	return r.Files, addDirectory(r, root, "", rules, nil)
}

// addDirectory follows symbolic links, as Helm does. ancestors are the directories that lead to this one.
func addDirectory(r *chartfiles.Reader, root, directory string, rules *ignore.Rules, ancestors []fs.FileInfo) error {
	entries, err := os.ReadDir(filepath.Join(root, directory))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(directory, entry.Name())
		info, statErr := os.Stat(filepath.Join(root, name))
		if statErr != nil {
			// A broken link, such as an editor's lock, does no harm if it is ignored.
			if info, err = entry.Info(); err != nil {
				return err
			}
		}
		switch {
		case entry.Name() == ".git" || rules.Ignore(name, info):
		case statErr != nil:
			err = statErr
		case slices.ContainsFunc(ancestors, func(ancestor fs.FileInfo) bool { return os.SameFile(ancestor, info) }):
			err = fmt.Errorf("%s links to a directory that contains it: remove the link, or list it in .helmignore", name)
		case info.IsDir():
			err = addDirectory(r, root, name, rules, append(slices.Clip(ancestors), info))
		case info.Mode().IsRegular():
			err = addFromDisk(r, root, name)
		default:
			err = fmt.Errorf("%s is not a regular file: list it in .helmignore", name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func addFromDisk(r *chartfiles.Reader, root, name string) error {
	file, err := os.Open(filepath.Join(root, name))
	if err != nil {
		return err
	}
	defer file.Close()
	return r.Add(name, file)
}
