package client

import (
	"cmp"

	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/timeline"
)

func (r *Receive[I]) newestAction() uint64 { return r.uplink.Actions.newest }

// takeWelcome starts a stay, or carries it on: with the same process, with one that the match was handed over to, or with one
// that has gone back to a save.
func (r *Receive[I]) takeWelcome(welcome, last protocol.Welcome) error {
	isFirst, isNewRun := last.Player == 0, welcome.Run != last.Run
	if isFirst || isNewRun {
		if err := r.learnBuild(welcome.Schema); err != nil {
			r.connection.Leave(protocol.Ended(protocol.ErrMismatch, err.Error()))
			return nil
		}
	}
	if welcome.WentBack && !isFirst {
		return r.goBack(welcome)
	}
	if err := r.mail.reconnect(welcome); err != nil {
		return err
	}
	r.uplink.Actions.reconnect()
	switch {
	case isFirst:
		r.uplink.Sampler.CountFrom(welcome.Presses)
		r.uplink.Actions.renumber(welcome.Actions)
	case isNewRun:
		r.restartClock()
		r.level.resync()
		r.lossCounted = r.level.Receiver.Stats
		r.uplink.Locals.askAgain()
	}
	if isFirst || welcome.Level.Epoch != r.level.epoch {
		return r.startLevel(welcome.Level)
	}
	r.level.Receiver.Reconnect()
	if r.level.loaded {
		r.sendReady()
	}
	return r.learnTick(welcome.Level.Tick)
}

// learnBuild takes the server's description of its game, which it sends if that differs from the client's.
func (r *Receive[I]) learnBuild(schema []protocol.SchemaEntry) error {
	r.level.foreign = nil
	r.mail.inbox.Sender, r.mail.joiner.Types = nil, r.mail.types
	if len(schema) == 0 {
		return nil
	}
	build, err := r.ServerBuild(schema)
	if build != nil {
		build.SetNewResources()
		r.level.foreign = build
		r.mail.inbox.Sender, r.mail.joiner.Types = build, build.Messages()
	}
	return err
}

// restartClock measures the link again, as on joining, since the server's ticks have stood still for an unknown time.
func (r *Receive[I]) restartClock() {
	r.timing.restart()
	r.uplink.roundTrip.StopWaiting()
	r.uplink.hasWayUp, r.arrivedTick = false, 0
	r.firstReady, r.wasReady = r.timing.local, r.level.loaded
}

// goBack forgets all that the server has lost, and begins the level again.
func (r *Receive[I]) goBack(welcome protocol.Welcome) error {
	r.sim.Log.Warn("the match has gone back to a save", "tick", welcome.Level.Tick)
	r.mail.startAfresh()
	mailErr := r.mail.reconnect(welcome)
	r.uplink.Sampler.CountFrom(welcome.Presses)
	r.uplink.Actions.goBack(welcome.Actions)
	r.uplink.Locals.goBack()

	hasLevel := r.level.loaded && r.level.name == welcome.Level.Name
	r.level.hasBegun = false
	err := r.startLevel(welcome.Level)
	r.level.loaded = hasLevel
	*r.sim.World.Timeline = timeline.Timeline{}
	r.restartClock()
	r.timing.SnapshotTick, r.timing.arrived = 0, arrivedSnapshots{}
	if hasLevel {
		r.sendReady()
	}
	r.WentBack()
	return cmp.Or(mailErr, err)
}
