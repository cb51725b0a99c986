package fleet

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	_ "github.com/archenet/archenet/examples/internal/cli" // so that a change to the program is not hidden by a cached result
	"github.com/archenet/archenet/internal/agonestest"
)

const (
	arenaPackage = "./examples/arena"
	// patience is for a slow machine. No test waits that long when it passes.
	patience = time.Minute
)

// builds is a folder that lasts for all the tests.
var builds string

func TestMain(m *testing.M) {
	var err error
	builds, err = os.MkdirTemp("", "arena")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(builds)
	m.Run()
}

var buildArena = sync.OnceValues(func() ([]byte, error) {
	build := exec.Command("go", "build", "-o", filepath.Join(builds, "arena"), arenaPackage)
	build.Dir = root
	return build.CombinedOutput()
})

// deployment runs the manifests' commands as processes, against a stand-in for the cluster.
type deployment struct {
	t         *testing.T
	manifests *manifests
	cluster   *agonestest.Cluster
	apiPort   int
	// account and keys are the folders that a pod would have mounted.
	account, keys string
}

func newDeployment(t *testing.T, timing agonestest.Timing) *deployment {
	if testing.Short() || runtime.GOOS == "windows" {
		t.Skip("it builds the arena, runs it in real time, and sends it signals")
	}
	output, err := buildArena()
	require.NoError(t, err, string(output))

	d := &deployment{t: t, manifests: readManifests(t), cluster: agonestest.New(timing), keys: t.TempDir()}
	d.apiPort, d.account = d.cluster.Serve(t)
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	d.writeKey("public.pem", "PUBLIC KEY", x509.MarshalPKIXPublicKey, public)
	d.writeKey("private.pem", "PRIVATE KEY", x509.MarshalPKCS8PrivateKey, private)
	return d
}

func (d *deployment) writeKey(name, label string, marshal func(any) ([]byte, error), key any) {
	der, err := marshal(key)
	require.NoError(d.t, err)
	require.NoError(d.t, os.WriteFile(filepath.Join(d.keys, name), pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}), 0o600))
}

// start runs the arena with only the environment given, until it prints a line with the prefix. It returns the rest of that line.
func (d *deployment) start(args arguments, prefix string, environment ...string) (*exec.Cmd, string) {
	t := d.t
	log, err := os.CreateTemp(t.TempDir(), "stderr")
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(context.Background(), 5*patience)
	cmd := exec.CommandContext(ctx, filepath.Join(builds, "arena"), args...)
	cmd.Env, cmd.Stderr = environment, log
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		cancel()
		_ = cmd.Wait()
		log.Close()
		if t.Failed() {
			t.Logf("arena %v:\n%s", args, readFile(t, log.Name()))
		}
	})
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if rest, found := strings.CutPrefix(lines.Text(), prefix); found {
			return cmd, rest
		}
	}
	require.FailNow(t, "the arena ended early")
	return nil, ""
}

// server is a pod of the fleet.
type server struct {
	*agonestest.GameServer
	cmd *exec.Cmd
	id  string
}

// startServer returns when the server is Ready. Its counter's capacity is its -rooms.
func (d *deployment) startServer(flags map[string]string) *server {
	// The sidecar must know the port before the server starts, so the system picks one that is then given up.
	socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(d.t, err)
	address := socket.LocalAddr().(*net.UDPAddr)
	require.NoError(d.t, socket.Close())

	values := map[string]string{"listen": address.String(), "ticket-keys": filepath.Join(d.keys, "public.pem")}
	maps.Copy(values, flags)
	args := d.manifests.serverPod().container().Args.with(d.t, values)
	capacity, err := strconv.Atoi(args.value(d.t, "rooms"))
	require.NoError(d.t, err)

	s := &server{GameServer: d.cluster.Add(d.manifests.fleet.Metadata.Name, fmt.Sprint("arena-", address.Port), address.Port, capacity)}
	s.cmd, _ = d.start(args, "ready at ", fmt.Sprint("AGONES_SDK_HTTP_PORT=", s.Serve(d.t)))
	s.awaitState(d.t, "Ready")
	s.id = s.Status().Labels["agones.dev/sdk-id"]
	return s
}

func (s *server) awaitState(t *testing.T, state string) {
	t.Helper()
	eventually(t, "the server is "+state, func() bool { return s.Status().State == state })
}

// startLobby returns the lobby's URL.
func (d *deployment) startLobby() string {
	args := d.manifests.lobbyPod().container().Args.with(d.t, map[string]string{
		"listen": "127.0.0.1:0", "ticket-key": filepath.Join(d.keys, "private.pem"), "service-account": d.account,
	})
	_, url := d.start(args, "lobby at ", "KUBERNETES_SERVICE_HOST=127.0.0.1", fmt.Sprint("KUBERNETES_SERVICE_PORT=", d.apiPort))
	return url
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, patience, 20*time.Millisecond, what)
}
