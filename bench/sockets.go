package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
)

const (
	socketTickRate = 60
	socketTick     = time.Second / socketTickRate
	joinLimit      = time.Minute
)

// steering is a player's input.
type steering struct {
	X, Y float32 `net:"min=-1,max=1,step=0.125"`
}

// steer is the shared system that moves players.
type steer struct {
	filter                    arche.Mask
	position, velocity, input arche.ID
}

func (s *steer) Initialize(w *arche.World) {
	s.position, s.velocity, s.input = arche.ComponentID[Position](w), arche.ComponentID[Velocity](w), arche.ComponentID[steering](w)
	s.filter = arche.All(s.position, s.velocity, s.input, arche.ComponentID[archenet.Simulated](w))
}

func (s *steer) Update(w *arche.World) {
	for query := w.Query(&s.filter); query.Next(); {
		p, v, input := (*Position)(query.Get(s.position)), (*Velocity)(query.Get(s.velocity)), (*steering)(query.Get(s.input))
		*v = Velocity{speed * input.X, speed * input.Y}
		p.X = max(-fullExtent, min(fullExtent, p.X+v.X/socketTickRate))
		p.Y = max(-fullExtent, min(fullExtent, p.Y+v.Y/socketTickRate))
	}
}

func (*steer) Finalize(*arche.World) {}

func newSocketGame() *archenet.Game[steering] {
	g := archenet.NewGame[steering](archenet.TickRate(socketTickRate), archenet.SnapshotRate(30))
	archenet.Reconcile[Position](g, archenet.Interpolate())
	archenet.Reconcile[Velocity](g)
	archenet.Replicate[Health](g)
	g.Simulate(func() archenet.System { return &steer{} })
	return g
}

// socketServer is a whole server on loopback. Its flock moves for a set number of ticks, so that clients can work out where it ends.
type socketServer struct {
	*archenet.Server[steering]
	movesLeft     int
	ready, gone   int
	due           time.Time
	ticks, onTime int
	work          timings
}

func newSocketServer(o options) (*socketServer, error) {
	s, world, g := &socketServer{}, arche.NewWorld(), newSocketGame()
	f := newFlock(&world, o.seed, o.entities, 1, fullExtent)
	g.RunOnServer(func() archenet.System {
		return archenet.SystemFunc(func(*arche.World) {
			if s.movesLeft > 0 {
				s.movesLeft--
				f.move(1.0 / socketTickRate)
			}
		})
	})
	var err error
	s.Server, err = archenet.Listen("127.0.0.1:0", g, &world)
	if err != nil {
		return nil, err
	}
	places := rand.New(rand.NewPCG(o.seed, 2))
	s.OnJoin(func(p archenet.Player) {
		place := Position{(2*places.Float32() - 1) * fullExtent, (2*places.Float32() - 1) * fullExtent}
		s.Own(p, f.bodies.NewWith(&place, &Velocity{}, &Health{100}))
	})
	s.OnReady(func(archenet.Player) { s.ready++ })
	s.OnAway(func(archenet.Player) { s.gone++ })
	s.OnLeave(func(archenet.Player, error) { s.gone++ })
	s.due = time.Now()
	return s, archenet.SeeWithin(s.Server, archenet.Sight[Position]{Radius: crowdRadius, Locate: func(p *Position) (x, y, z float32) { return p.X, p.Y, 0 }})
}

// serve runs ticks as they fall due, until done says so or limit has passed.
func (s *socketServer) serve(limit time.Duration, done func() bool) error {
	for end := time.Now().Add(limit); time.Now().Before(end) && (done == nil || !done()); s.due = s.due.Add(socketTick) {
		time.Sleep(time.Until(s.due))
		start := time.Now()
		s.ticks++
		if start.Sub(s.due) < socketTick {
			s.onTime++
		}
		if err := s.Update(start); err != nil {
			return err
		}
		s.work.since(start)
	}
	return nil
}

// runSockets serves the clients in a second process.
func runSockets(o options) (report, error) {
	s, err := newSocketServer(o)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	s.work = make(timings, 0, (o.duration+2*joinLimit)/socketTick)
	// The captures that a server keeps do not depend on its clients.
	s.movesLeft = socketTickRate
	if err := s.serve(joinLimit, func() bool { return s.movesLeft == 0 }); err != nil {
		return nil, err
	}
	emptyHeap := liveHeapKB()

	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	var printed bytes.Buffer
	child := exec.Command(self, socketClients, "-json", "-address", s.Address(), "-seed", fmt.Sprint(o.seed),
		"-entities", fmt.Sprint(o.entities), "-clients", fmt.Sprint(o.clients), "-whole", fmt.Sprint(o.wholeClients()), "-duration", o.duration.String())
	child.Stdout, child.Stderr = &printed, os.Stderr
	// The clients check their worlds and leave when this closes, so they never outlive the server.
	stop, err := child.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := child.Start(); err != nil {
		return nil, err
	}
	result, err := s.measure(o, emptyHeap)
	exited := make(chan error, 1)
	go func() { exited <- errors.Join(stop.Close(), child.Wait()) }()
	err = errors.Join(err, s.serve(joinLimit, func() bool { return len(exited) > 0 }))
	if len(exited) == 0 {
		err = errors.Join(err, child.Process.Kill())
	}
	err = errors.Join(err, <-exited)
	if err != nil {
		return nil, fmt.Errorf("the clients' process: %w", err)
	}
	var theirs struct {
		CPU      float64 `json:"clients_cpu_us_per_client_tick"`
		Visible  float64 `json:"visible_mean"`
		Verified bool
	}
	if err := json.Unmarshal(printed.Bytes(), &theirs); err != nil {
		return nil, err
	}
	sealed, bare, err := packetCosts(o.clients)
	return append(result, report{
		{"clients_cpu_us_per_client_tick", theirs.CPU}, {"visible_mean", theirs.Visible},
		{"sealed_packet_us", sealed}, {"bare_packet_us", bare},
		{"packet_cost_ratio", sealed / bare}, {"verified", theirs.Verified},
	}...), err
}

func (s *socketServer) measure(o options, emptyHeap float64) (report, error) {
	const settling = 2 * time.Second
	began := time.Now()
	if err := s.serve(joinLimit, func() bool { return s.ready == o.clients }); err != nil {
		return nil, err
	}
	if s.ready < o.clients {
		return nil, fmt.Errorf("only %d of %d clients joined in %v, and %d were dropped", s.ready, o.clients, joinLimit, s.gone)
	}
	joining := time.Since(began)
	if err := s.serve(settling, nil); err != nil {
		return nil, err
	}
	s.ticks, s.onTime, s.work, s.movesLeft = 0, 0, s.work[:0], int(o.duration/socketTick)
	// The collector runs beside the ticks, as it would in a game.
	halfway, before := make(chan float64, 1), s.Stats()
	time.AfterFunc(o.duration/2, func() { halfway <- liveHeapKB() })
	cpuBefore := processCPU()
	if err := o.profile(func() error { return s.serve(o.duration+joinLimit, func() bool { return s.movesLeft == 0 }) }); err != nil {
		return nil, err
	}
	cpu := processCPU() - cpuBefore
	clients, after := float64(o.clients), s.Stats()
	if after.BadPackets > 0 {
		return nil, fmt.Errorf("the server refused %d of the clients' packets", after.BadPackets)
	}
	clientTicks := clients * float64(after.Ticks-before.Ticks)
	var busy time.Duration
	for _, d := range s.work {
		busy += d
	}
	result := report{
		{"whole_clients", o.wholeClients()}, {"light_clients", o.clients - o.wholeClients()}, {"join_seconds", joining.Seconds()},
		{"server_cpu_us_per_client_tick", float64(cpu.Microseconds()) / clientTicks},
		{"packets_in_per_client_tick", float64(after.Listeners[0].PacketsReceived-before.Listeners[0].PacketsReceived) / clientTicks},
		{"ticks_on_time", float64(s.onTime) / float64(s.ticks)}, {"tick_mean_us", float64(busy.Microseconds()) / float64(s.ticks)},
		{"kbit_per_client", float64(after.SnapshotBytes-before.SnapshotBytes) * 8 / 1000 / clients / o.duration.Seconds()},
		{"heap_kb_per_client_halfway", (<-halfway - emptyHeap) / clients}, {"heap_kb_per_client", (liveHeapKB() - emptyHeap) / clients},
	}
	err := s.serve(settling, nil)
	return append(result, figure{"dropped_clients", s.gone}), err
}
