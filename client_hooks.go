package archenet

import (
	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/client"
	"github.com/archenet/archenet/internal/mark"
)

type clientHooks struct {
	appear, disappear []func(arche.Entity)
	state             []func(State)
	synced, wentBack  []func()
	resumeToken       []func(string)
	reconcile         *client.ReconcileHooks
	// events has the hooks of each kind of event.
	events [][]func([]uint64, Heard)
}

func (h *clientHooks) hear(kind int, words []uint64, heard Heard) {
	for _, hook := range h.events[kind] {
		hook(words, heard)
	}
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

// OnLag has changed called with true when the round trip goes over [MaxLag], or the server has been silent for that
// long, and with false when it is back under. In between, the player's input is neutral and their presses are dropped.
func (c *Client[I]) OnLag(changed func(overLimit bool)) { c.lag.Hooks = append(c.lag.Hooks, changed) }

// OnReconcile has reconciled called after each snapshot that the prediction is reconciled against. See [Correction].
func (c *Client[I]) OnReconcile(reconciled func(tick int64)) {
	c.hooks.reconcile.Hooks = append(c.hooks.reconcile.Hooks, reconciled)
}

// OnLevel has load called with each level's name, the first included, once in every Update until it returns true.
// The server sends no state until then. Without it, a level counts as loaded at once.
func (c *Client[I]) OnLevel(load func(name string) (loaded bool)) { c.level.Load = load }

// OnSynced has synced called once in each level, when the client has the world: every entity that was in its sight when it
// began to get state has appeared, or has gone. The client is [Playing] by then. See [Client.SyncProgress].
func (c *Client[I]) OnSynced(synced func()) { c.hooks.synced = append(c.hooks.synced, synced) }

// OnEvent has hear called with news of each event of type E, from Update and never during a resimulation.
// Play it when heard.Status.New(), which is true exactly once. It panics if E was not marked with [Event].
func OnEvent[E, I any](c *Client[I], hear func(event E, heard Heard)) {
	kind, decode := mark.Decoder[E](c.game.registry.Events(), "Event", c.sim.World.Context)
	c.hooks.events[kind] = append(c.hooks.events[kind], func(words []uint64, heard Heard) { hear(decode(words), heard) })
}
