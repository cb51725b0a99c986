package agones

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/agonestest"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/rooms"
	"github.com/archenet/archenet/transport"
)

const (
	fingerprint = "00112233445566778899aabbccddeeff"
	capacity    = 3
	// hangsFor starts the name of a room that hangs as it opens. The rest of the name is for how long.
	hangsFor = "hangs-for-"
)

// realTiming is how slow a real cluster is.
var realTiming = agonestest.Timing{Batch: 500 * time.Millisecond, Queue: 300 * time.Millisecond, Health: 15 * time.Second}

// podListener has the address that a server binds inside its pod. While stuck is full, it holds up the host's loop.
type podListener struct {
	transport.Listener
	stuck chan struct{}
}

func (podListener) Address() string { return "10.1.2.3:7777#" + fingerprint }

func (l podListener) Accept() (transport.Conn, bool) {
	l.stuck <- struct{}{}
	<-l.stuck
	return l.Listener.Accept()
}

func newHost(t *testing.T, maxRooms int) (*rooms.Host, podListener) {
	game := runner.NewGame(archenet.TickRate(10))
	host, err := rooms.New(rooms.Config{MaxRooms: maxRooms, Server: archenet.ServerConfig{MaxPlayers: 4}}, func(room *rooms.Room) error {
		if text, hangs := strings.CutPrefix(room.Name(), hangsFor); hangs {
			lasts, _ := time.ParseDuration(text)
			time.Sleep(lasts)
		}
		world := ecs.NewWorld()
		_, err := rooms.NewServer(room, game, &world)
		return err
	})
	require.NoError(t, err)
	listener := podListener{transport.NewMemory(transport.Limits{}), make(chan struct{}, 1)}
	host.Accept(listener)
	return host, listener
}

// pod is a host and its sidecar, on virtual time.
type pod struct {
	*agonestest.GameServer
	t        *testing.T
	host     *rooms.Host
	listener podListener
	id       string
	log      lockedLog
	// terminate does what SIGTERM does. After done is closed, err is what Run returned.
	terminate func()
	done      chan struct{}
	err       error
}

// startPod runs a host against one of the stand-in's sidecars, until the test ends.
func startPod(t *testing.T, server *agonestest.GameServer, config Config) *pod {
	p := &pod{GameServer: server, t: t, done: make(chan struct{})}
	p.host, p.listener = newHost(t, capacity)
	config.Port, config.Logger = 1, slog.New(slog.NewTextHandler(&p.log, nil)) // no socket is opened
	config, err := config.withDefaults()
	require.NoError(t, err)
	s := newSidecar(&restClient{name: "the sidecar", base: "http://sidecar.test", http: agonestest.Direct(server.Sidecar), timeout: sidecarTimeout}, p.host, config)

	ctx, cancel := context.WithCancel(context.Background())
	p.id, p.terminate = s.id, cancel
	go func() {
		defer close(p.done)
		p.err = s.run(ctx)
	}()
	t.Cleanup(func() {
		p.host.Drain(0)
		<-p.done
	})
	return p
}

// readyPod adds a server to the fleet "arena", and waits until it is ready.
func readyPod(t *testing.T, cluster *agonestest.Cluster, port int, config Config) *pod {
	p := startPod(t, cluster.Add("arena", "pod", port, capacity), config)
	time.Sleep(time.Second)
	require.Equal(t, "Ready", p.Status().State)
	return p
}

// play opens a room that lasts so long, even if the host drains.
func (p *pod) play(room string, lasts time.Duration) {
	require.NoError(p.t, p.host.Reserve(room, lasts))
}

func (p *pod) isDone() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func count(calls []string, call string) int {
	return len(slices.DeleteFunc(calls, func(other string) bool { return other != call }))
}

func directFleet(cluster *agonestest.Cluster) *Fleet {
	return &Fleet{name: "arena", namespace: agonestest.Namespace, api: &restClient{
		name: "the API", base: "http://api.test", http: agonestest.Direct(cluster.API), timeout: apiTimeout,
		token: func() (string, error) { return agonestest.Token, nil },
	}}
}

// allocate opens a room as a lobby does, and returns the ID of its server.
func allocate(t *testing.T, cluster *agonestest.Cluster, avoid ...string) string {
	t.Helper()
	server, err := directFleet(cluster).Open(t.Context(), "room", avoid)
	require.NoError(t, err)
	return server.ID
}

type lockedLog struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *lockedLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *lockedLog) count(words string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Count(l.text.String(), words)
}
