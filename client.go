package archenet

import (
	"context"
	"errors"
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/internal/client"
	"github.com/archenet/archenet/internal/explain"
	"github.com/archenet/archenet/internal/judge"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/transport"
)

// Client plays a server's match in a world: it predicts what the player steers, and watches the rest.
type Client[I any] struct {
	endpoint[I]
	config ClientConfig
	state  State
	hooks  clientHooks
	// announcedToken is the resume token that the hooks were last given.
	announcedToken protocol.Secret

	connection *client.Connection
	level      *client.Level
	timing     *client.Timing
	sampler    *inputlog.Sampler[I]
	uplink     *client.Uplink[I]
	lag        *client.Lag[I]
	mail       *client.Mail
	actions    *client.Actions
	locals     *client.Locals[I]
	views      *client.Views
	// explainer is nil until mispredictions are to be explained.
	explainer *explain.Explainer[I]
	// viewer is nil until a server judges this client's frames.
	viewer *judge.Viewer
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
	c.connection.AwaitWelcome(ctx, address)
	if err := c.Err(); err != nil {
		c.stopNow(nil)
		return nil, err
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
	bound, err := newGameWorld(game, world, onClient, settings.Logger)
	if err != nil {
		return nil, err
	}
	settings, err = settings.withDefaults(game.tickRate)
	if err != nil {
		return nil, err
	}
	c := &Client[I]{endpoint: endpoint[I]{gameWorld: bound}, config: settings}
	c.lifecycle = c
	if err := c.start(dialer); err != nil {
		c.sim.Release()
		return nil, err
	}
	c.connection.Dial()
	return c, nil
}

// Update runs each [Stage]: it receives, reconciles, simulates the ticks that are due by now, sends input and updates
// the views. Call it each frame. After an error the client has closed, and every later call returns that error.
func (c *Client[I]) Update(now time.Time) error {
	c.beginFrame(now)
	return c.runFrame()
}

func (c *Client[I]) beginFrame(now time.Time) { c.sim.Frame.Now = now }

// RefreshViews moves every [View] on to now. Update does it too; call it again from a draw loop that runs faster.
func (c *Client[I]) RefreshViews(now time.Time) { c.views.Refresh(now) }

// SetInput says what the player is doing, until the next call. Call it each frame. A pulse field that was false
// at the last call and is true now is one press, however many ticks or frames go by.
func (c *Client[I]) SetInput(input I) { c.setInput(c.sampler, input) }

func (c *Client[I]) setInput(sampler *inputlog.Sampler[I], input I) {
	sampler.Drawn = c.views.Times
	sampler.Set(input, c.views.NetTime)
}

// Input returns what the player holds, as the simulation gets it: quantised, and without pulses.
func (c *Client[I]) Input() I { return c.sampler.Held() }

// Player is this player's ID, or zero before they are admitted.
func (c *Client[I]) Player() PlayerID { return c.connection.Welcome.Player }

// Tick is the newest tick that has been simulated.
func (c *Client[I]) Tick() int64 { return c.sim.Tick.Number }

// ViewTick is the tick, with its fraction, at which watched entities were last drawn.
func (c *Client[I]) ViewTick() float64 { return c.sim.Frame.ViewTick }

// State is where the client is in its life.
func (c *Client[I]) State() State { return c.state }

// SyncProgress is the share of this level's world that has come, for a loading screen. It is 0 at the start
// of each level, never falls within one, and is 1 from [Client.OnSynced] on.
func (c *Client[I]) SyncProgress() float64 { return c.level.Sync.Progress }

// Err is why the client has closed, or nil.
func (c *Client[I]) Err() error { return c.connection.Err }

// Close says goodbye, and waits up to a second for that to leave. The world keeps its entities; see [Client.Clear].
// Called from a hook or a system, it takes effect at the end of that Update. It also works after a panic in one.
func (c *Client[I]) Close() {
	c.stop(ErrLeft)
	if c.running {
		return
	}
	defer c.connection.Linger()
	c.stopNow(nil)
}

// Clear closes the client and takes the server's entities out of the world, which can then join another match.
// What the game made itself stays. Do not call it from a hook or a system.
func (c *Client[I]) Clear() {
	c.Close()
	if !c.sim.WasReset() {
		c.level.Clear()
	}
}

func (c *Client[I]) stop(err error) { c.connection.Leave(err) }

func (c *Client[I]) shutDown() error {
	c.sim.Release(c.stages.All())
	if !c.sim.WasReset() {
		c.sim.RunWhileClosing(c.actions.Close)
	}
	c.sim.RunWhileClosing(func() { c.setState(Closed) })
	return nil
}

// updateState is the system that follows the stage "update views".
func (c *Client[I]) updateState(*arche.World) {
	c.announceResumeToken()
	isLoaded := c.level.IsLoaded()
	switch {
	case c.Err() != nil || !c.connection.IsAdmitted():
	case c.connection.IsTroubled():
		c.setState(Reconnecting)
	case isLoaded && c.level.Predictor.Started() && c.timing.Clock.Ready():
		c.setState(Playing)
		c.announceSync()
	case c.state == Reconnecting && isLoaded && c.level.IsResyncing():
	case c.state != Playing || !isLoaded:
		c.setState(Loading)
	}
}

func (c *Client[I]) announceSync() {
	if c.level.Sync.Finish(c.views.NetTime) {
		for _, synced := range c.hooks.synced {
			synced()
		}
	}
}

func (c *Client[I]) setState(next State) {
	if c.state == next {
		return
	}
	c.state = next
	c.sim.Log.Info("the client is "+next.String(), "error", c.Err())
	for _, changed := range c.hooks.state {
		changed(next)
	}
}
