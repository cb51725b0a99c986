package archenet

import (
	"cmp"
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/admission"
	"github.com/archenet/archenet/internal/judge"
	"github.com/archenet/archenet/internal/ownership"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/recording"
	"github.com/archenet/archenet/internal/server"
	"github.com/archenet/archenet/replication"
	"github.com/archenet/archenet/transport"
)

// Server runs the authoritative match in a world.
type Server[I any] struct {
	endpoint[I]
	config ServerConfig
	err    error
	// schema describes the game to clients, and facts to files.
	schema []protocol.SchemaEntry
	facts  [][2]string

	clock      *server.Clock
	admissions *admission.Queue
	sessions   *server.Sessions[I]
	ownership  *ownership.Table[I]
	capture    *replication.Capture
	sender     *replication.Sender
	eventHooks *server.EventHooks
	recorder   *recording.Recorder[I]
	counts     serverCounts
	// hosts is the network of the clients in this process, once there is one.
	hosts *transport.Memory
	// judge is nil until a client's frames are to be judged.
	judge *judge.Judge

	// saves counts those that have been taken. differences are from the one that was restored.
	saves         uint64
	savedFiles    savedFiles
	differences   []string
	isHandingOver bool
}

// Listen serves a game over KCP on a UDP address such as ":7777". Port 0 picks a free one.
func Listen[I any](address string, game *Game[I], world *arche.World, config ...ServerConfig) (*Server[I], error) {
	s, err := NewServer(game, world, config...)
	if err != nil {
		return nil, err
	}
	c := &s.config
	listener, err := transport.ListenKCP(address, transport.KCPConfig{Limits: c.Limits, Identity: c.Identity, TLS: c.TLS, PublicHost: c.PublicHost})
	if err != nil {
		s.sim.Release(s.stages.All())
		return nil, err
	}
	s.Accept(listener)
	return s, nil
}

// NewServer returns a server that nobody can reach until it is given a listener with [Server.Accept].
func NewServer[I any](game *Game[I], world *arche.World, config ...ServerConfig) (*Server[I], error) {
	c, err := only(config)
	if err != nil {
		return nil, err
	}
	c, err = c.withDefaults()
	if err != nil {
		return nil, err
	}
	bound, err := newGameWorld(game, world, onServer, c.Logger)
	if err != nil {
		return nil, err
	}
	s := &Server[I]{endpoint: endpoint[I]{gameWorld: bound}, config: c}
	s.lifecycle = s
	saved, err := s.decodeSave()
	if err == nil {
		err = s.start()
	}
	if err != nil {
		s.sim.Release()
		return nil, err
	}
	if saved != nil {
		err = s.restore(saved)
	}
	if err != nil {
		s.sim.Release(s.stages.All())
		return nil, err
	}
	return s, nil
}

// Update runs each [Stage]: it receives, and runs the ticks that are due by now. Call it at least once a tick.
// After an error the server has closed, and every later call returns that error.
func (s *Server[I]) Update(now time.Time) error {
	s.beginFrame(now)
	return s.runFrame()
}

func (s *Server[I]) beginFrame(now time.Time) {
	s.noteRestore()
	s.sim.Frame.Now = now
	s.clock.Advance(now)
}

// Accept lets players in through another listener, such as a WebSocket's. The server closes it.
func (s *Server[I]) Accept(listener transport.Listener) {
	s.admissions.Listeners = append(s.admissions.Listeners, listener)
}

// Address is what clients dial to reach the first listener: for KCP, host:port#fingerprint.
func (s *Server[I]) Address() string {
	if len(s.admissions.Listeners) == 0 {
		return ""
	}
	return s.admissions.Listeners[0].Address()
}

// Host returns a client in this process, for a host who plays. It needs a world of its own and its own Update
// calls, and has a perfect link. The admission hook is not asked.
func (s *Server[I]) Host(world *arche.World, config ...ClientConfig) (*Client[I], error) {
	if s.hosts == nil {
		s.hosts = transport.NewMemory(s.config.Limits)
		s.admissions.Trusted = s.hosts
		s.Accept(s.hosts)
	}
	return NewClient(s.hosts.Dialer(nil), s.original, world, config...)
}

// Tick is the newest tick that has been run.
func (s *Server[I]) Tick() int64 { return s.sim.Tick.Number }

// ChangeLevel removes every networked entity, and tells every client to load another level. Nobody reconnects.
// Each gets the new state once it is ready; see [Server.OnReady] and [Client.OnLevel]. The world must not be locked.
func (s *Server[I]) ChangeLevel(name string) error {
	if err := checkLevelName(name); err != nil {
		return err
	}
	for _, session := range s.sessions.All {
		s.sessions.Post.Flush(session)
	}
	w := s.sim.World
	for _, e := range w.Matches(&arche.MaskFilter{Include: arche.All(w.IDs.Networked), Exclude: arche.All(w.IDs.Globals)}) {
		w.RemoveEntity(e)
	}
	s.recorder.ChangeLevel(name)
	s.sessions.ChangeLevel(name)
	return nil
}

// Err is why the server has closed, or nil.
func (s *Server[I]) Err() error { return s.err }

// Close says goodbye to every player, and waits a bounded time for that to leave. Later calls do nothing.
// Called from a hook or a system, it takes effect at the end of that Update. It also works after a panic in one.
func (s *Server[I]) Close() error {
	s.err = cmp.Or(s.err, ErrShutdown)
	if s.running {
		return nil
	}
	return s.shutDownOnce()
}

func (s *Server[I]) stop(err error) {
	if s.err == nil {
		s.err = err
		s.sim.Log.Error("the server stopped", "error", err)
	}
}

func (s *Server[I]) shutDown() (err error) {
	// Whatever the game's hooks do, the port and the world are freed.
	defer s.sim.Release(s.stages.All())
	defer func() { err = s.admissions.CloseListeners() }()
	s.sim.RunWhileClosing(s.recorder.Close)
	end := protocol.Ended(ErrShutdown, "")
	if s.isHandingOver {
		end = protocol.Ended(protocol.ErrHandingOver, "")
		s.sessions.HandOver()
	}
	s.admissions.RefuseAll(end)
	s.sessions.Close(end)
	return nil
}
