package renderer

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
)

// ProgramName is the name of the child's executable.
const ProgramName = "fedstack-renderer"

const installHint = "it is in each release's archive, or run: go install fedstack.io/fedstack/cmd/fedstack-renderer@VERSION, with the version of this program"

// ErrNotInstalled means that fedstack-renderer was not found. Its message says how to install it.
var ErrNotInstalled = errors.New("charts and artifacts need " + ProgramName + ", which is neither beside this program nor on PATH: " + installHint)

// findProgram prefers the program that was installed with the running one, because its version is the same.
func findProgram(executable string) (string, error) {
	var candidates []string
	if resolved, err := filepath.EvalSymlinks(executable); err == nil && executable != "" {
		candidates = []string{filepath.Join(filepath.Dir(resolved), ProgramName), filepath.Join(filepath.Dir(executable), ProgramName)}
	}
	for _, candidate := range append(candidates, ProgramName) {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", ErrNotInstalled
}

func (o Options) program() (string, error) {
	if o.Program != "" {
		return o.Program, nil
	}
	executable, _ := os.Executable() // Without it, PATH is still searched.
	return findProgram(executable)
}
