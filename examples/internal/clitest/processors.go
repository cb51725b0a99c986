package clitest

import (
	"bufio"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// AcrossProcessors builds the program in the test's folder twice. It runs a server built with GOAMD64=v3, which fuses
// multiplications and additions, and bots built with v1, which does not, and returns the bots' report. It skips the test
// unless ARENA_TEST_BUILDS is set.
func AcrossProcessors(t *testing.T, serverFlags, botsFlags string) (report map[string]any) {
	if os.Getenv("ARENA_TEST_BUILDS") == "" || runtime.GOARCH != "amd64" {
		t.Skip("this compiles everything twice: set ARENA_TEST_BUILDS=1, on an amd64 processor with FMA")
	}
	v1, v3 := build(t, "v1"), build(t, "v3")
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	command := func(program, line string, more ...string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, program, append(strings.Fields(line), more...)...)
		cmd.Env, cmd.Stderr = append(os.Environ(), "DISPLAY=", "WAYLAND_DISPLAY="), t.Output()
		return cmd
	}

	server := command(v3, "server -listen 127.0.0.1:0 "+serverFlags)
	stdout, err := server.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // The end of ctx has killed it.
	line, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err, "the server ended early")
	address, found := strings.CutPrefix(strings.TrimSpace(line), "listening on ")
	require.True(t, found, line)

	printed, err := command(v1, "bots -json "+botsFlags, address).Output()
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(printed, &report), string(printed))
	t.Log(report["mispredictions"], "mispredictions in", report["snapshots"], "snapshots")
	return report
}

func build(t *testing.T, level string) string {
	program := filepath.Join(t.TempDir(), level+".exe")
	compile := exec.Command("go", "build", "-o", program, ".")
	compile.Env = append(os.Environ(), "GOAMD64="+level)
	output, err := compile.CombinedOutput()
	require.NoError(t, err, string(output))
	return program
}
