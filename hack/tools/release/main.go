// Command release builds FedStack's archives and its image. The same source gives the same bytes.
package main

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// release is one version, and where its files go.
type release struct{ root, out, version string }

type platform struct{ os, arch string }

// file is one entry of an archive or a layer.
type file struct {
	name    string
	content []byte
	mode    int64
	// link makes it another name for that file.
	link string
}

func main() {
	var r release
	flag.StringVar(&r.root, "root", "", "The checkout.")
	flag.StringVar(&r.out, "out", "", "The folder to write to.")
	flag.StringVar(&r.version, "version", "", "The version to stamp in.")
	list := flag.String("platforms", "", "OS/ARCH pairs, with commas. An image is for the first.")
	flag.Parse()
	if err := r.run(flag.Arg(0), *list); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func (r release) run(what, list string) error {
	var platforms []platform
	for pair := range strings.SplitSeq(list, ",") {
		system, arch, found := strings.Cut(pair, "/")
		if !found {
			return fmt.Errorf("%q is not OS/ARCH", pair)
		}
		platforms = append(platforms, platform{os: system, arch: arch})
	}
	if err := os.MkdirAll(r.out, 0o750); err != nil {
		return err
	}
	switch what {
	case "image":
		return r.image(platforms[0])
	case "archives":
		return r.archives(platforms)
	}
	return errors.New("say image or archives")
}

func (r release) executables(target platform, programs ...string) (files []file, err error) {
	for _, program := range programs {
		content, err := r.build(program, target)
		if err != nil {
			return nil, err
		}
		files = append(files, file{name: program, content: content, mode: 0o755})
	}
	return files, nil
}

// build returns a program that needs no shared library.
func (r release) build(program string, target platform) ([]byte, error) {
	fmt.Printf("Building %s for %s/%s\n", program, target.os, target.arch)
	built := filepath.Join(r.out, "."+program)
	defer os.Remove(built)
	command := exec.CommandContext(context.Background(), "go", "build", "-trimpath", "-buildvcs=false",
		"-ldflags", "-s -w -X fedstack.io/fedstack/internal/util/version.stamped="+r.version, "-o", built, "./cmd/"+program)
	command.Dir, command.Stderr = r.root, os.Stderr
	command.Env = append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS=", "GOOS="+target.os, "GOARCH="+target.arch)
	if err := command.Run(); err != nil {
		return nil, err
	}
	return os.ReadFile(built)
}

func (r release) write(name string, content []byte) error {
	path := filepath.Join(r.out, name)
	fmt.Println("Writing", path)
	return os.WriteFile(path, content, 0o644)
}

func tarOf(files []file) ([]byte, error) {
	var packed bytes.Buffer
	writer := tar.NewWriter(&packed)
	for _, f := range files {
		header := &tar.Header{Name: f.name, Mode: f.mode, Size: int64(len(f.content)), Linkname: f.link}
		if f.link != "" {
			header.Typeflag = tar.TypeSymlink
		}
		if err := writer.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := writer.Write(f.content); err != nil {
			return nil, err
		}
	}
	err := writer.Close()
	return packed.Bytes(), err
}
