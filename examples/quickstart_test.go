package examples_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	_ "github.com/archenet/archenet" // so that a change in the library reruns these tests, which only exec it
)

func TestQuickstartIsOneFileOfAtMostAHundredLines(t *testing.T) {
	files, err := filepath.Glob("quickstart/*")
	require.NoError(t, err)
	require.Len(t, files, 1)
	source, err := os.ReadFile(files[0])
	require.NoError(t, err)
	assert.LessOrEqual(t, bytes.Count(source, []byte("\n")), 100)
}

func TestQuickstartRunsAheadOfTheServerAndThenAgrees(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a program and plays in real time")
	}
	t.Parallel()
	output, err := exec.CommandContext(t.Context(), "go", "run", "./quickstart").CombinedOutput()
	require.NoError(t, err, "%s", output)
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	require.Len(t, lines, 7)

	read := func(line string) (predicted, heard, stamina float64) {
		var seconds float64
		_, err := fmt.Sscanf(line, "%f s: predicted x %f, server's last x %f, stamina %f", &seconds, &predicted, &heard, &stamina)
		require.NoError(t, err, line)
		return predicted, heard, stamina
	}
	predicted, heard, stamina := read(lines[0])
	assert.Greater(t, predicted, heard)
	assert.Less(t, stamina, 10.0)
	predicted, heard, _ = read(lines[5])
	assert.InDelta(t, 8*10.0/6, heard, 0.2, "a full bar of stamina buys this distance")
	assert.InDelta(t, heard, predicted, 0.011)
}

func TestQuickstartLinksNeitherEbitengineNorPrometheus(t *testing.T) {
	t.Parallel()
	output, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "./quickstart").CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Contains(t, string(output), "kcp-go")
	assert.NotRegexp(t, "ebiten|prometheus", string(output))
}
