package main

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

func (r release) archives(platforms []platform) error {
	var sums bytes.Buffer
	for _, target := range platforms {
		name, content, err := r.archive(target)
		if err == nil {
			err = r.write(name, content)
		}
		if err != nil {
			return err
		}
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(content), name)
	}
	return r.write(fmt.Sprintf("fedstack_%s_checksums.txt", r.version), sums.Bytes())
}

func (r release) archive(target platform) (name string, content []byte, err error) {
	name = fmt.Sprintf("fedstack_%s_%s_%s", r.version, target.os, target.arch)
	license, err := os.ReadFile(filepath.Join(r.root, "LICENSE"))
	if err != nil {
		return "", nil, err
	}
	cli, err := r.build("fedstackctl", target)
	if err != nil {
		return "", nil, err
	}
	rendererProgram, err := r.build(renderer, target)
	if err != nil {
		return "", nil, err
	}
	files := []file{{name: "LICENSE", content: license, mode: 0o644}}
	if target.os == "windows" {
		content, err = zipOf(append(files, file{name: "fedstackctl.exe", content: cli}, file{name: "kubectl-fedstack.exe", content: cli},
			file{name: renderer + ".exe", content: rendererProgram}))
		return name + ".zip", content, err
	}
	files = append(files, file{name: "fedstackctl", content: cli, mode: 0o755}, file{name: renderer, content: rendererProgram, mode: 0o755},
		file{name: "kubectl-fedstack", link: "fedstackctl", mode: 0o777}, file{name: "kubectl_complete-fedstack", link: "fedstackctl", mode: 0o777})
	if target.os == "linux" {
		servers, err := r.executables(target, controller, agent)
		if err != nil {
			return "", nil, err
		}
		files = append(files, servers...)
	}
	plain, err := tarOf(files)
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	_, writeErr := compressor.Write(plain)
	err = errors.Join(err, writeErr, compressor.Close())
	return name + ".tar.gz", packed.Bytes(), err
}

func zipOf(files []file) ([]byte, error) {
	var packed bytes.Buffer
	writer := zip.NewWriter(&packed)
	for _, f := range files {
		entry, err := writer.Create(f.name)
		if err == nil {
			_, err = entry.Write(f.content)
		}
		if err != nil {
			return nil, err
		}
	}
	err := writer.Close()
	return packed.Bytes(), err
}
