package archenet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/internal/clock"
	"github.com/archenet/archenet/prediction"
	"github.com/archenet/archenet/replication"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/wire"
)

// Client plays a server's match in a world: it predicts what the player steers, and watches the rest.
type Client[I any] struct {
	stage[I]
	config ClientConfig
	hooks  clientHooks
	connection
	mail mailbox

	level  level
	epoch  uint32
	loaded bool

	sampler   *inputlog.Sampler[I]
	ownInputs *clientInputs[I]
	roster    *replication.Roster
	receiver  *replication.Receiver
	mirror    *replication.Mirror
	predictor *prediction.Predictor
	// inputDepth is how many ticks of input are logged.
	inputDepth int

	timing
	uplink    uplink
	explainer *explainer[I]

	state   State
	traffic Traffic
	// recovered counts what the mirrors of earlier levels put back.
	recovered      int64
	reader         wire.Reader
	writer, inputs wire.Writer
	// updating is true inside Update, where a Close must wait until the end.
	updating bool
	err      error
}

type clientHooks struct {
	appear, disappear []func(arche.Entity)
	state             []func(State)
	reconcile         []func(tick int64)
	level             func(name string) bool
	events            [][]func([]uint64, Heard)
	messages          [][]func([]uint64)
}

// Dial joins the server at an address, as [Server.Address] gives it, over KCP. It returns once the player is
// admitted, so the server must be updating meanwhile. No hook runs before the first Update.
func Dial[I any](ctx context.Context, address string, game *Game[I], world *arche.World, config ...ClientConfig) (*Client[I], error) {
	settings, err := only(config)
	if err != nil {
		return nil, err
	}
	dialer, err := transport.KCPDialer(address, transport.KCPConfig{
		Limits: settings.Limits, Insecure: settings.Insecure, TLS: settings.TLS, Shaper: settings.Shaper,
	})
	if err != nil {
		return nil, err
	}
	c, err := NewClient(dialer, game, world, settings)
	if err != nil {
		return nil, err
	}
	poll := time.NewTicker(2 * time.Millisecond)
	defer poll.Stop()
	for c.err == nil && c.conn == nil {
		select {
		case now := <-poll.C:
			c.now = now
			c.tendAttempt()
		case <-ctx.Done():
			c.end(fmt.Errorf("joining %s, whose server must be running Update: %w", address, context.Cause(ctx)), ended(ErrLeft, ""))
		}
	}
	if c.err != nil {
		c.shutDown()
		return nil, c.err
	}
	return c, nil
}

// NewClient starts to join through any transport, and returns at once. [Client.Update] does the rest.
// If the world was last used by another client, that one's entities are cleared.
func NewClient[I any](dialer transport.Dialer, game *Game[I], world *arche.World, config ...ClientConfig) (*Client[I], error) {
	settings, err := only(config)
	if err != nil {
		return nil, err
	}
	if dialer == nil {
		return nil, errors.New("archenet: the dialer is nil")
	}
	stage, err := newStage(game, world, onClient, settings.Logger)
	if err != nil {
		return nil, err
	}
	if settings, err = settings.withDefaults(game.tickRate); err != nil {
		stage.vacate()
		return nil, err
	}
	c := &Client[I]{
		stage: stage, config: settings, connection: connection{dialer: dialer},
		roster: replication.NewRoster(stage.world), inputDepth: max(2*settings.HistoryDepth, 2*game.tickRate),
		mail: mailbox{types: game.registry.Messages(), limit: settings.MaxMailBytes, maxMessage: cmp.Or(max(0, settings.Limits.MaxMessage), 1<<20)},
	}
	c.clock = clock.New(game.tickRate, game.snapshotInterval(), settings.InputDelay)
	c.sampler = inputlog.NewSampler(game.format, c.world, c.inputDepth+settings.InputDelay+1)
	c.hooks.events = make([][]func([]uint64, Heard), len(game.registry.Events()))
	c.hooks.messages = make([][]func([]uint64), len(game.registry.Messages()))
	c.roster.Appear = func(e arche.Entity) { c.callWhileAlive(c.hooks.appear, e) }
	c.roster.Disappear = func(e arche.Entity) { c.callWhileAlive(c.hooks.disappear, e) }
	c.tenancy.clear, c.ownInputs = c.Clear, newClientInputs(c)
	c.startLevel()
	if game.audit {
		c.startAudit()
	}
	if game.explain {
		c.startExplaining()
	}
	c.dial()
	return c, nil
}

// OnAppear has appear called once for each networked entity, with its values, references and views set and the
// world unlocked. It never runs during a resimulation, and for the server's entities it runs before any system
// meets them. Components that it adds survive snapshots and rollbacks.
func (c *Client[I]) OnAppear(appear func(e arche.Entity)) {
	c.hooks.appear = append(c.hooks.appear, appear)
}

// OnDisappear has disappear called once for each entity that appeared, just before it is removed.
// If the removal was predicted, only its local components are left by then.
func (c *Client[I]) OnDisappear(disappear func(e arche.Entity)) {
	c.hooks.disappear = append(c.hooks.disappear, disappear)
}

// OnState has changed called with each new [State].
func (c *Client[I]) OnState(changed func(State)) { c.hooks.state = append(c.hooks.state, changed) }

// OnReconcile has reconciled called after each snapshot that the prediction is reconciled against. See [Correction].
func (c *Client[I]) OnReconcile(reconciled func(tick int64)) {
	c.hooks.reconcile = append(c.hooks.reconcile, reconciled)
}

// OnLevel has load called with each level's name, the first included, once in every Update until it returns true.
// The server sends no state until then. Without it, a level counts as loaded at once.
func (c *Client[I]) OnLevel(load func(name string) (loaded bool)) { c.hooks.level = load }

// SetInput says what the player is doing, until the next call. Call it each frame. A pulse field that was false
// at the last call and is true now is one press, however many ticks or frames go by.
func (c *Client[I]) SetInput(input I) { c.sampler.Set(input, c.viewTick) }

// Input returns what the player holds, as the simulation gets it: quantised, and without pulses.
func (c *Client[I]) Input() I { return c.sampler.Held() }

// Player is this player's ID, or zero before they are admitted.
func (c *Client[I]) Player() PlayerID { return c.welcome.Player }

// Tick is the newest tick that has been simulated.
func (c *Client[I]) Tick() int64 { return c.tick.Number }

// ViewTick is the tick, with its fraction, at which watched entities were last drawn.
func (c *Client[I]) ViewTick() float64 { return c.viewTick }

// State is where the client is in its life.
func (c *Client[I]) State() State { return c.state }

// Err is why the client has closed, or nil.
func (c *Client[I]) Err() error { return c.err }

// Update receives, reconciles, simulates the ticks that are due by now, sends input and refreshes the views.
// Call it each frame. After an error the client has closed, and every later call returns that error.
func (c *Client[I]) Update(now time.Time) (err error) {
	if c.err == nil && c.wasReset() {
		c.abandon()
	}
	if err := c.checkMarks(); err != nil {
		c.end(err, ended(ErrLeft, ""))
	}
	if c.err != nil {
		c.shutDown()
		return c.err
	}
	defer func() {
		c.panicked = c.panicked || c.updating
		c.updating = false
		// A hook or a system may reset the world, after which our handles make arche panic.
		if c.wasReset() {
			_ = recover()
			err = c.abandon()
		}
	}()
	c.updating = true
	c.setTime(now)
	c.receive()
	if c.load() {
		c.reconcile()
		c.clock.Update(c.raw)
		c.sendInput(c.simulate())
		c.world.SyncViews()
		c.RefreshViews(now)
	}
	c.announce()
	if c.updating = false; c.err != nil {
		c.shutDown()
	}
	return c.err
}

// abandon closes a client whose world has been reset.
func (c *Client[I]) abandon() error {
	c.updating = false
	c.end(ErrWorldReset, ended(ErrLeft, ""))
	c.shutDown()
	return c.err
}

// announce tells the game what has happened: entities first, then what may refer to them.
func (c *Client[I]) announce() {
	c.roster.Announce()
	c.predictor.Announce(c.viewTick, c.hear)
	c.deliverMail()
	switch {
	case c.err != nil || c.welcome.Player == 0:
	case c.troubled():
		c.setState(Reconnecting)
	case c.loaded && c.predictor.Started() && c.clock.Ready():
		c.setState(Playing)
	case c.state != Playing || !c.loaded:
		c.setState(Loading)
	}
}

func (c *Client[I]) hear(kind int, words []uint64, heard Heard) {
	for _, hook := range c.hooks.events[kind] {
		hook(words, heard)
	}
}

func (c *Client[I]) setState(next State) {
	if c.state != next {
		c.state = next
		c.log.Info("the client is "+next.String(), "error", c.err)
		for _, changed := range c.hooks.state {
			changed(next)
		}
	}
}

// load takes the client to the server's level, and reports whether it is there.
func (c *Client[I]) load() bool {
	if c.welcome.Player == 0 || c.loaded {
		return c.loaded
	}
	if c.hooks.level == nil || c.hooks.level(c.level.Name) {
		if c.loaded = true; c.conn != nil {
			readyControl.send(c.conn, ready{c.epoch})
		}
	}
	return c.loaded
}

// startLevel takes the server's entities out, and begins again from no snapshot.
func (c *Client[I]) startLevel() {
	receiver := replication.NewReceiver(c.world, c.config.MaxStateBytes)
	mirror := replication.NewMirror(receiver, c.roster)
	config := prediction.Config{
		World: c.world, Mirror: mirror, Roster: c.roster, Schedule: c.schedule, Commands: c.commands, Inputs: c.ownInputs,
		Blends: c.blends, Seed: c.welcome.Seed, Depth: c.config.HistoryDepth, InputDepth: c.inputDepth,
	}
	predictor := prediction.NewPredictor(config)
	if c.predictor != nil {
		c.clearWorld()
		predictor.Stats, predictor.OnMismatch, receiver.Stats = c.predictor.Stats, c.predictor.OnMismatch, c.receiver.Stats
		receiver.Stats.ChunksExpected, receiver.Stats.ChunksReceived = 0, 0
		c.recovered += c.mirror.Recovered
	}
	c.receiver, c.mirror, c.predictor, c.loaded, c.counted = receiver, mirror, predictor, false, receiver.Stats
}

func (c *Client[I]) clearWorld() {
	c.predictor.Clear()
	c.predictor.Announce(0, c.hear)
	c.mirror.Clear()
	c.steering.Follow(func(PlayerID) (Log[I], bool) { return Log[I]{}, false })
	c.schedule.Rebuild()
}

// Close says goodbye, and waits up to a second for that to leave. The world keeps its entities; see [Client.Clear].
// Called from a hook or a system, it takes effect at the end of that Update. It also works after a panic in one.
func (c *Client[I]) Close() {
	if c.end(ErrLeft, ended(ErrLeft, "")); c.updating {
		return
	}
	defer c.linger()
	c.shutDown()
}

// linger waits up to a second for the goodbye to leave.
func (c *Client[I]) linger() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	// The server may have seated an attempt whose welcome is still on its way.
	for _, conn := range [...]transport.Conn{c.conn, c.attempt} {
		if conn != nil {
			_ = transport.Linger(ctx, conn)
		}
	}
}

// Clear closes the client and takes the server's entities out of the world, which can then join another match.
// What the game made itself stays. Do not call it from a hook or a system.
func (c *Client[I]) Clear() {
	if c.Close(); !c.wasReset() {
		c.clearWorld()
	}
}

func (c *Client[I]) shutDown() {
	c.vacate()
	c.runWhileClosing(func() { c.setState(Closed) })
}
