package renderer

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func install(t *testing.T, directory, name, script string) string {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("the stand-ins are shell scripts")
	}
	path := filepath.Join(directory, name)
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+script), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFindsTheProgram(t *testing.T) {
	directory := func() string {
		resolved, err := filepath.EvalSymlinks(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		return resolved
	}
	unpacked, linked, onPath := directory(), directory(), directory()
	t.Setenv("PATH", onPath)
	link := filepath.Join(linked, "kubectl-fedstack")
	if err := os.Symlink(install(t, unpacked, "fedstackctl", ""), link); err != nil {
		t.Fatal(err)
	}
	if _, err := findProgram(link); !errors.Is(err, ErrNotInstalled) || !strings.Contains(err.Error(), "go install") {
		t.Errorf("with none installed: %v", err)
	}
	for _, better := range []string{onPath, linked, unpacked} {
		want := install(t, better, ProgramName, "")
		if got, err := findProgram(link); got != want {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
}

func TestRefusesAProgramThatDoesNotSpeakTheProtocol(t *testing.T) {
	for script, want := range map[string]string{
		"echo fedstack-renderer protocol 0; read line": "is from another version of FedStack",
		"exit 2": "ended at its start (exit status 2)",
	} {
		pool := NewPool(Options{Program: install(t, t.TempDir(), ProgramName, script)})
		_, err := pool.ReadIndex(t.Context(), IndexRequest{})
		pool.Close()
		if _, blamesInput := errors.AsType[*Error](err); err == nil || blamesInput || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", script, err, want)
		}
	}
}
