package archenet

import (
	"cmp"
	"crypto/rand"
	"errors"
	"math"
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/replication"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/wire"
)

// maxCatchUp is how much lost time a server makes up. Beyond it, the match simply stood still.
const maxCatchUp = 250 * time.Millisecond

// Server runs the authoritative match in a world.
type Server[I any] struct {
	stage[I]
	config    ServerConfig
	listeners []transport.Listener
	hosts     *transport.Memory
	capture   *replication.Capture
	sender    *replication.Sender
	ownership ownership
	hooks     serverHooks
	tracer    *tracer[I]
	recorder  *recorder[I]

	facts      []fact
	match      secret
	level      level
	applicants []*applicant
	door       door
	seats      []*seat[I]
	byID       map[PlayerID]*seat[I]
	lastPlayer PlayerID

	// clock is now in ticks: tick n runs once it has reached n. It was originTick at origin.
	now, origin time.Time
	// lastUpdate is the time of the last Update. A paused server moves only now.
	lastUpdate time.Time
	originTick float64
	clock      float64
	started    bool

	counts serverCounts
	reader wire.Reader
	writer wire.Writer
	// updating is true inside Update, where a Close must wait until the end.
	updating, closed bool
	err              error
}

type serverHooks struct {
	join, ready, away, back []func(Player)
	leave                   []func(Player, error)
	messages                [][]func(Player, []uint64)
	events                  [][]func([]uint64, arche.Entity)
	// recorded is true once the hooks that feed recordings are among them.
	recorded bool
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
		s.vacate()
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
	if c, err = c.withDefaults(); err != nil {
		return nil, err
	}
	stage, err := newStage(game, world, onServer, c.Logger)
	if err != nil {
		return nil, err
	}
	s := &Server[I]{
		stage: stage, config: c, facts: stage.game.sentFacts(), byID: map[PlayerID]*seat[I]{},
		level: level{Name: c.Level, Tick: c.FirstTick}, ownership: newOwnership(stage.world),
		counts: serverCounts{ends: map[string]int64{}},
	}
	rand.Read(s.match[:])
	s.tick.Number = c.FirstTick
	s.hooks.events = make([][]func([]uint64, arche.Entity), len(game.registry.Events()))
	s.hooks.messages = make([][]func(Player, []uint64), len(game.registry.Messages()))
	rewindTicks := float64(c.MaxRewind) / float64(s.tick.Length)
	s.capture = replication.NewCapture(s.world, int(math.Ceil(rewindTicks)))
	s.sender = replication.NewSender(s.capture, time.Duration(game.snapshotInterval())*s.tick.Length, transport.MaxDatagram)
	ecs.Attach(s.commands, serverAuthority[I]{s}, c.Seed)
	putResource(world, &rewinder{capture: s.capture, tick: s.tick, limit: rewindTicks, capped: &s.counts.cappedRewinds})
	if globals := arche.All(s.world.IDs.Globals); s.world.HasResources() && len(s.world.Matches(&globals)) == 0 {
		s.capture.Register(world.NewEntity(s.world.IDs.Globals))
	}
	if game.audit {
		s.startAudit()
	}
	if game.explain {
		s.tracer = newTracer(s)
	}
	return s, nil
}

// Accept lets players in through another listener, such as a WebSocket's. The server closes it.
func (s *Server[I]) Accept(listener transport.Listener) { s.listeners = append(s.listeners, listener) }

// Address is what clients dial to reach the first listener: for KCP, host:port#fingerprint.
func (s *Server[I]) Address() string {
	if len(s.listeners) == 0 {
		return ""
	}
	return s.listeners[0].Address()
}

// Host returns a client in this process, for a host who plays. It needs a world of its own and its own Update
// calls, and has a perfect link. The admission hook is not asked.
func (s *Server[I]) Host(world *arche.World, config ...ClientConfig) (*Client[I], error) {
	if s.hosts == nil {
		s.hosts = transport.NewMemory(s.config.Limits)
		s.Accept(s.hosts)
	}
	return NewClient(s.hosts.Dialer(nil), s.original, world, config...)
}

// OnJoin has join called when a player is admitted. Their entities may be made at once.
func (s *Server[I]) OnJoin(join func(Player)) { s.hooks.join = append(s.hooks.join, join) }

// OnReady has ready called each time that a player has loaded a level, the first included.
func (s *Server[I]) OnReady(ready func(Player)) { s.hooks.ready = append(s.hooks.ready, ready) }

// OnAway has away called when a player's link times out and their entities begin to wait.
func (s *Server[I]) OnAway(away func(Player)) { s.hooks.away = append(s.hooks.away, away) }

// OnBack has back called when a player who was away resumes.
func (s *Server[I]) OnBack(back func(Player)) { s.hooks.back = append(s.hooks.back, back) }

// OnLeave has leave called when a player is gone for good, with the reason, before their entities are removed.
func (s *Server[I]) OnLeave(leave func(Player, error)) { s.hooks.leave = append(s.hooks.leave, leave) }

func tell(hooks []func(Player), p Player) {
	for _, hook := range hooks {
		hook(p)
	}
}

// Tick is the newest tick that has been run.
func (s *Server[I]) Tick() int64 { return s.tick.Number }

// Update receives, and runs the ticks that are due by now. Call it at least once a tick.
// After an error the server has closed, and every later call returns that error.
func (s *Server[I]) Update(now time.Time) error {
	return s.guard(func() {
		s.setClock(now)
		s.admit()
		s.receive()
		for s.err == nil && float64(s.tick.Number+1) <= s.clock {
			s.runTick()
		}
		s.finishUpdate()
	})
}

// updatePaused does all that Update does, except to run ticks.
func (s *Server[I]) updatePaused(now time.Time) {
	_ = s.guard(func() {
		if now.After(s.now) {
			s.now = now
		}
		s.admit()
		s.receive()
		s.finishUpdate()
	})
}

func (s *Server[I]) finishUpdate() {
	for _, seat := range s.seats {
		s.postMail(seat, false)
	}
	s.removeLeavers()
}

// guard runs a step that may call the game's code, and closes the server afterwards if it has stopped.
func (s *Server[I]) guard(step func()) (err error) {
	if s.err == nil && s.wasReset() {
		s.fail(ErrWorldReset)
	}
	if err := s.checkMarks(); err != nil {
		s.fail(err)
	}
	if s.err != nil {
		s.shutDown()
		return s.err
	}
	defer func() {
		s.panicked = s.panicked || s.updating
		s.updating = false
		// A hook or a system may reset the world, after which our handles make arche panic.
		if s.wasReset() {
			_ = recover()
			s.fail(ErrWorldReset)
			err = s.err
		}
	}()
	s.updating = true
	step()
	s.updating = false
	if s.err != nil {
		s.shutDown()
	}
	return s.err
}

func (s *Server[I]) runTick() {
	s.tick.Number++
	s.counts.ticks++
	s.capture.Prepare()
	s.steer()
	s.recorder.beginTick()
	s.simulate()
	if s.tick.Number%int64(s.game.snapshotInterval()) == 0 {
		s.sendSnapshots()
	}
}

// simulate runs the systems on the inputs that are in place, and captures the result.
func (s *Server[I]) simulate() {
	s.tracer.begin()
	s.schedule.Update()
	s.tracer.end()
	s.capture.Update(s.tick.Number)
	emitted := ecs.TakeEmitted(s.commands)
	s.sender.Announce(s.tick.Number, emitted)
	s.recorder.endTick(emitted)
	s.announce(emitted)
}

func (s *Server[I]) setClock(now time.Time) {
	if !s.started {
		// Ticks fall due half way between the calls of a loop at the tick rate, so its jitter never skips or doubles one.
		s.started, s.now, s.origin, s.originTick = true, now, now, float64(s.tick.Number)+1.5
	}
	if now.After(s.now) {
		s.now = now
	}
	s.lastUpdate = s.now
	s.clock = s.originTick + float64(s.now.Sub(s.origin))/float64(s.tick.Length)
	if behind := math.Floor(s.clock) - float64(s.tick.Number+1); behind > max(2, float64(maxCatchUp/s.tick.Length)) {
		s.originTick -= behind
		s.clock -= behind
		s.counts.skippedTicks += int64(behind)
	}
}

func (s *Server[I]) sendSnapshots() {
	for _, seat := range s.seats {
		if seat.peer != nil {
			s.writer.Reset()
			f := seat.feedback(s.tick.Number)
			f.digest, f.hasDigest = s.tracer.digestOf(seat.ID)
			f.write(&s.writer)
			seat.peer.Note = append(seat.peer.Note[:0], s.writer.Bytes()...)
			seat.peer.Away = seat.conn == nil || seat.end != nil
		}
	}
	s.sender.Send(s.now)
	for _, seat := range s.seats {
		s.postMail(seat, true)
		if seat.peer != nil && seat.peer.Stats.OverBudget > 0 && !seat.warnedOfBudget {
			seat.warnedOfBudget = true
			s.log.Warn("the private section alone is over the Budget, and goes whole: raise it, or have the player predict less", "player", seat.Name, "id", seat.ID)
		}
	}
	s.warnOfClamps()
}

// ChangeLevel removes every networked entity, and tells every client to load another level. Nobody reconnects.
// Each gets the new state once it is ready; see [Server.OnReady] and [Client.OnLevel]. The world must not be locked.
func (s *Server[I]) ChangeLevel(name string) error {
	if err := checkLevelName(name); err != nil {
		return err
	}
	for _, seat := range s.seats {
		s.flushMail(seat)
	}
	w := s.world
	for _, e := range w.Matches(&arche.MaskFilter{Include: arche.All(w.IDs.Networked), Exclude: arche.All(w.IDs.Globals)}) {
		w.RemoveEntity(e)
	}
	s.level = level{Epoch: s.level.Epoch + 1, Name: name, Tick: s.tick.Number}
	s.recorder.changeLevel(name)
	for _, seat := range s.seats {
		if s.stopSnapshots(seat); seat.conn != nil {
			levelControl.send(seat.conn, s.level)
		}
	}
	return nil
}

// Close says goodbye to every player, and waits a bounded time for that to leave. Later calls do nothing.
// Called from a hook or a system, it takes effect at the end of that Update. It also works after a panic in one.
func (s *Server[I]) Close() error {
	s.err = cmp.Or(s.err, error(ErrShutdown))
	if s.updating {
		return nil
	}
	return s.shutDown()
}

// fail stops the server for a mistake of the game's.
func (s *Server[I]) fail(err error) {
	if s.err == nil {
		s.err = err
		s.log.Error("the server stopped", "error", err)
	}
	if !s.updating {
		s.shutDown()
	}
}

func (s *Server[I]) shutDown() (err error) {
	if s.closed {
		return nil
	}
	s.closed = true
	// Whatever the game's hooks do, the port and the world are freed.
	defer s.vacate()
	defer func() {
		for _, listener := range s.listeners {
			err = errors.Join(err, listener.Close())
		}
	}()
	s.runWhileClosing(s.recorder.finish)
	end := ended(ErrShutdown, "")
	for _, a := range s.applicants {
		a.refuse(end)
	}
	for _, seat := range s.seats {
		s.dismiss(seat, end)
	}
	for len(s.seats) > 0 {
		s.runWhileClosing(s.removeLeavers)
	}
	return nil
}

func (s *Server[I]) maxMessage() int { return cmp.Or(max(0, s.config.Limits.MaxMessage), 16<<20) }

// serverAuthority carries out the server's commands.
type serverAuthority[I any] struct{ *Server[I] }

func (serverAuthority[I]) Controls(arche.Entity) bool { return true }
func (a serverAuthority[I]) Remove(e arche.Entity)    { a.world.RemoveEntity(e) }

func (a serverAuthority[I]) Spawn(spawn ecs.Spawn) {
	e := a.world.NewEntity()
	a.capture.Register(e)
	if a.world.Alive(spawn.Source) {
		a.inherit(e, spawn)
	}
	spawn.Build(e)
}
