package checks

import (
	"archive/zip"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	version  = "v0.0.1"
	oldestGo = "1.25.0" // as the README promises
)

func write(t *testing.T, path string, content []byte) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, content, 0o644))
}

func fileURL(path string) string { return "file:///" + strings.TrimPrefix(filepath.ToSlash(path), "/") }

// eachFile visits every file of the checkout.
func eachFile(t *testing.T, visit func(name string, content []byte)) {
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
func asZip(t *testing.T) (env []string) {
	folder := t.TempDir()
	base := filepath.Join(folder, module, "@v", version)
	write(t, base+".info", []byte(`{"Version":"`+version+`"}`))
	out, err := os.Create(base + ".zip")
	require.NoError(t, err)
	archive := zip.NewWriter(out)
	eachFile(t, func(name string, content []byte) {
		if within(name, "examples") { // another module
			return
		}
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
	return []string{"GOPROXY=" + fileURL(folder), "GONOPROXY=none"}
}

// asGitURL has git fetch the module's path from a local repository, as the README describes.
func asGitURL(t *testing.T) (env []string) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not on the PATH")
	}
	repository := t.TempDir()
	eachFile(t, func(name string, content []byte) { write(t, filepath.Join(repository, name), content) })
	for _, args := range [][]string{{"init", "-q"}, {"add", "--force", "."}, {"commit", "-qm", "Release"}, {"tag", version}} {
		run(t, repository, nil, "git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	}
	return []string{
		"GONOPROXY=" + module, "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url." + fileURL(repository) + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}
}

// release is the module as the go command downloads it.
type release struct{ Dir, Sum string }

// download fetches the module into a cache of its own, so that the user's cache is left as it is.
func download(t *testing.T, env []string) (fetched release) {
	env = append(env, "GONOSUMDB=*", "GOFLAGS=-modcacherw", "GOWORK=off", "GOMODCACHE="+t.TempDir())
	require.NoError(t, json.Unmarshal([]byte(run(t, t.TempDir(), env, "go", "mod", "download", "-json", module+"@"+version)), &fetched))
	require.NotEmpty(t, fetched.Sum)
	return fetched
}

// newGame makes a module of one file that takes the library from a folder. It returns a function that runs a command there.
func newGame(t *testing.T, library string, source []byte) (folder string, inGame func(name string, args ...string) string) {
	library, err := filepath.Abs(library)
	require.NoError(t, err)
	folder = t.TempDir()
	write(t, filepath.Join(folder, "main.go"), source)
	write(t, filepath.Join(folder, "go.mod"), []byte("module example.com/game\n\ngo "+oldestGo+"\n"))
	inGame = func(name string, args ...string) string {
		return run(t, folder, []string{"GONOSUMDB=*", "GOFLAGS=-mod=mod", "GOWORK=off"}, name, args...)
	}
	inGame("go", "mod", "edit", "-require="+module+"@"+version, "-replace="+module+"="+library)
	return folder, inGame
}

func TestTheQuickstartRunsFromAnotherModule(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a module of its own")
	}
	t.Parallel()
	quickstart, err := os.ReadFile(filepath.Join(root, "examples/quickstart/main.go"))
	require.NoError(t, err)
	zipped := download(t, asZip(t))
	t.Run("git gives the same files as the zip", func(t *testing.T) {
		assert.Equal(t, zipped.Sum, download(t, asGitURL(t)).Sum)
	})

	folder, inGame := newGame(t, zipped.Dir, quickstart)
	inGame("go", "build", "-o", "game.exe", ".")
	assert.Contains(t, inGame(filepath.Join(folder, "game.exe")), "confirmed")
	linked := inGame("go", "version", "-m", "game.exe")
	assert.Contains(t, linked, "kcp-go")
	assert.NotContains(t, linked, "ebiten")
	assert.NotContains(t, linked, "prometheus")
}

func TestImportingTheLibraryLeavesAGamesVersionsAlone(t *testing.T) {
	if testing.Short() {
		t.Skip("downloads an older Ebitengine")
	}
	t.Parallel()
	const ebitengine = "github.com/hajimehoshi/ebiten/v2"
	source := "package main\n"
	for _, path := range []string{ebitengine, module, module + "/metrics", module + "/transport/ws"} {
		source += "import _ \"" + path + "\"\n"
	}
	_, inGame := newGame(t, root, []byte(source))
	inGame("go", "mod", "edit", "-require="+ebitengine+"@v2.8.8")
	inGame("go", "mod", "tidy")

	assert.Equal(t, "v2.8.8\n", inGame("go", "list", "-m", "-f", "{{.Version}}", ebitengine))
	assert.Equal(t, oldestGo+"\n", inGame("go", "list", "-m", "-f", "{{.GoVersion}}"))
}
