package testkit

import (
	"io/fs"
	"os"
)

// ReadFolder returns the content of each file below a folder, by its path from there.
func ReadFolder(dir string) (map[string]string, error) {
	folder, files := os.DirFS(dir), map[string]string{}
	return files, fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(folder, path)
		files[path] = string(content)
		return err
	})
}
