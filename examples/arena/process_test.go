package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// asArena, in the environment, makes the test binary run as the arena.
const asArena = "ARENA_TEST_RUN_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(asArena) != "" {
		main()
	}
	// The parallel tests mostly wait for real time to pass, so more of them fit than there are cores. -parallel overrides this.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// process is one run of the arena, with no display.
type process struct {
	t      *testing.T
	cmd    *exec.Cmd
	stdout *bufio.Reader
	stderr bytes.Buffer
}

// outcome is how a process ended. stdout is what had not been read yet.
type outcome struct {
	status         int
	stdout, stderr string
}

// start runs a command line, which is split at spaces, and then any further arguments.
func start(t *testing.T, line string, more ...string) *process {
	return startWith(t, nil, line, more...)
}

// startWith is start with more in the environment.
func startWith(t *testing.T, environment []string, line string, more ...string) *process {
	return startProgram(t, os.Args[0], environment, line, more...)
}

// startProgram is startWith for any build of the arena.
func startProgram(t *testing.T, program string, environment []string, line string, more ...string) *process {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	p := &process{t: t, cmd: exec.CommandContext(ctx, program, append(strings.Fields(line), more...)...)}
	p.cmd.Env = append(os.Environ(), asArena+"=1", "DISPLAY=", "WAYLAND_DISPLAY=", "GORACE=atexit_sleep_ms=0")
	p.cmd.Env = append(p.cmd.Env, environment...)
	p.cmd.Stderr = &p.stderr
	stdout, err := p.cmd.StdoutPipe()
	require.NoError(t, err)
	p.stdout = bufio.NewReader(stdout)
	require.NoError(t, p.cmd.Start())
	t.Cleanup(func() {
		cancel()
		_ = p.cmd.Wait()
	})
	return p
}

// startServer returns a server on a free loopback port, and its address.
func startServer(t *testing.T, flags string, more ...string) (*process, string) {
	server := start(t, "server -listen 127.0.0.1:0 "+flags, more...)
	return server, server.readLine("listening on ")
}

// readLine returns what follows the prefix on the next line of standard output.
func (p *process) readLine(prefix string) string {
	line, err := p.stdout.ReadString('\n')
	if err != nil {
		require.FailNow(p.t, "the arena ended early", p.wait().stderr)
	}
	rest, found := strings.CutPrefix(strings.TrimSuffix(line, "\n"), prefix)
	require.True(p.t, found, line)
	return rest
}

func (p *process) wait() outcome {
	var stdout strings.Builder
	_, err := p.stdout.WriteTo(&stdout)
	require.NoError(p.t, err)
	_ = p.cmd.Wait()
	return outcome{p.cmd.ProcessState.ExitCode(), stdout.String(), p.stderr.String()}
}

// report requires success, and one JSON object on standard output.
func (p *process) report() (report map[string]any) {
	p.t.Helper()
	ended := p.wait()
	require.Zero(p.t, ended.status, ended.stderr)
	require.NoError(p.t, json.Unmarshal([]byte(ended.stdout), &report), ended.stdout)
	return report
}

// failure requires status 1, with nothing on standard output and one line on standard error, which it returns.
func (p *process) failure() string {
	p.t.Helper()
	ended := p.wait()
	require.Equal(p.t, 1, ended.status, ended.stderr)
	require.Empty(p.t, ended.stdout)
	require.Equal(p.t, 1, strings.Count(ended.stderr, "\n"), ended.stderr)
	return ended.stderr
}
