package checks

import (
	"archive/zip"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const version = "v0.0.1"

func write(t *testing.T, path string, content []byte) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, content, 0o644))
}

func fileURL(path string) string { return "file:///" + strings.TrimPrefix(filepath.ToSlash(path), "/") }

// eachModuleFile visits what a release of the module would hold.
func eachModuleFile(t *testing.T, visit func(name string, content []byte)) {
	tree := os.DirFS(root)
	require.NoError(t, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		if err != nil || !entry.Type().IsRegular() || entry.Name() == ".git" {
			return err
		}
		content, err := fs.ReadFile(tree, name)
		visit(name, content)
		return err
	}))
}

// asZip serves the module from a folder laid out as a module proxy.
func asZip(t *testing.T) (proxy string, env []string) {
	folder := t.TempDir()
	base := filepath.Join(folder, module, "@v", version)
	write(t, base+".info", []byte(`{"Version":"`+version+`"}`))
	out, err := os.Create(base + ".zip")
	require.NoError(t, err)
	archive := zip.NewWriter(out)
	eachModuleFile(t, func(name string, content []byte) {
		if name == "go.mod" {
			write(t, base+".mod", content)
		}
		w, err := archive.Create(module + "@" + version + "/" + name)
		require.NoError(t, err)
		_, err = w.Write(content)
		require.NoError(t, err)
	})
	require.NoError(t, archive.Close())
	require.NoError(t, out.Close())
	return fileURL(folder) + ",", []string{"GONOPROXY=none"}
}

// asGitURL has git fetch the module's path from a local repository, as the README describes.
func asGitURL(t *testing.T) (proxy string, env []string) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not on the PATH")
	}
	repository := t.TempDir()
	eachModuleFile(t, func(name string, content []byte) { write(t, filepath.Join(repository, name), content) })
	for _, args := range [][]string{{"init", "-q"}, {"add", "."}, {"commit", "-qm", "Release"}, {"tag", version}} {
		run(t, repository, nil, "git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	}
	return "", []string{
		"GONOPROXY=" + module, "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url." + fileURL(repository) + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}
}

func TestTheQuickstartRunsFromAnotherModule(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a module of its own")
	}
	quickstart, err := os.ReadFile(filepath.Join(root, "examples/quickstart/main.go"))
	require.NoError(t, err)
	// The dependencies come from the module cache, which is left as it is, or else from wherever Go usually gets them.
	usual := strings.TrimSpace(run(t, root, nil, "go", "env", "GOPROXY"))
	downloads := fileURL(filepath.Join(strings.TrimSpace(run(t, root, nil, "go", "env", "GOMODCACHE")), "cache/download"))
	for name, publish := range map[string]func(*testing.T) (string, []string){"zip": asZip, "git": asGitURL} {
		t.Run(name, func(t *testing.T) {
			proxy, env := publish(t)
			env = append(env, "GOPROXY="+proxy+downloads+","+usual, "GONOSUMDB=*", "GOFLAGS=-mod=mod -modcacherw -trimpath", "GOMODCACHE="+t.TempDir(), "CGO_ENABLED=0")
			game := t.TempDir()
			write(t, filepath.Join(game, "main.go"), quickstart)
			run(t, game, env, "go", "mod", "init", "example.com/game")
			run(t, game, env, "go", "mod", "edit", "-require="+module+"@"+version)
			run(t, game, env, "go", "build", "-o", "game.exe", ".")

			assert.Contains(t, run(t, game, env, filepath.Join(game, "game.exe")), "confirmed")
			linked := run(t, game, env, "go", "version", "-m", "game.exe")
			assert.Contains(t, linked, "kcp-go")
			assert.NotContains(t, linked, "ebiten")
			assert.NotContains(t, linked, "prometheus")
		})
	}
}
