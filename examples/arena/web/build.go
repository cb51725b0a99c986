package web

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

const clientPackage = "github.com/archenet/archenet/examples/arena/web/client"

// program is the browser's client, and the script that runs it. Both must come from one Go release.
type program struct{ wasm, loader []byte }

func build(ctx context.Context) (program, error) {
	_, thisFile, _, _ := runtime.Caller(0)
	return buildFrom(ctx, filepath.Dir(thisFile), ".")
}

// buildFrom builds the client in the first of the folders whose module has its source.
func buildFrom(ctx context.Context, folders ...string) (program, error) {
	if _, err := exec.LookPath("go"); err != nil {
		return program{}, errors.New("building the browser's client needs the Go toolchain, and there is no go on the PATH: install it from https://go.dev/dl")
	}
	for _, folder := range folders {
		// With -e, missing dependencies are left for the build to explain.
		if source, err := goTool(ctx, folder, "list", "-e", "-find", "-f", "{{.Dir}}", clientPackage); err == nil && source != "" {
			return compile(ctx, folder)
		}
	}
	if err := ctx.Err(); err != nil {
		return program{}, err
	}
	return program{}, errors.New("building the browser's client needs archenet's source: run this from inside a clone of it")
}

func compile(ctx context.Context, folder string) (built program, err error) {
	scratch, err := os.MkdirTemp("", "arena-web")
	if err != nil {
		return program{}, err
	}
	defer os.RemoveAll(scratch)
	output := filepath.Join(scratch, "arena.wasm")
	if _, err := goTool(ctx, folder, "build", "-ldflags=-s -w", "-o", output, clientPackage); err != nil {
		return program{}, err
	}
	root, err := goTool(ctx, folder, "env", "GOROOT")
	if err != nil {
		return program{}, err
	}
	built.loader, err = os.ReadFile(filepath.Join(root, "lib", "wasm", "wasm_exec.js"))
	if err != nil {
		return program{}, fmt.Errorf("the browser's client needs a script that this Go installation lacks: %w", err)
	}
	built.wasm, err = os.ReadFile(output)
	return built, err
}

// goTool runs a go command for js/wasm, and returns what it printed.
func goTool(ctx context.Context, folder string, arguments ...string) (string, error) {
	var complaints bytes.Buffer
	command := exec.CommandContext(ctx, "go", arguments...)
	command.Dir, command.Stderr = folder, &complaints
	command.Env = append(command.Environ(), "GOOS=js", "GOARCH=wasm", "CGO_ENABLED=0")
	output, err := command.Output()
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case err != nil:
		return "", fmt.Errorf("go %s failed for the browser's client: %w\n%s", arguments[0], err, bytes.TrimSpace(complaints.Bytes()))
	}
	return strings.TrimSpace(string(output)), nil
}
