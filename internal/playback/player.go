// Package playback reads a recording back into a world: a [Player] shows its frames, and a [Verifier] simulates it again.
package playback

import (
	"errors"
	"io"
	"math"
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/journal"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/simulation"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/prediction"
	"github.com/archenet/archenet/replay"
	"github.com/archenet/archenet/replication"
)

// Player puts a recording's frames into a world, and interpolates the views between them.
type Player struct {
	// At is the tick that is shown, with its fraction, and Players who is in the match then.
	At      float64
	Players []journal.Player

	AppearHooks, DisappearHooks []func(arche.Entity)
	// EventHooks and MessageHooks have those of each kind.
	EventHooks   [][]func([]uint64, prediction.Heard)
	MessageHooks [][]func(journal.Player, []uint64)

	sim       *simulation.Simulation
	file      *replay.File
	loadLevel func(name string)
	cursor    *journal.Cursor
	applier   journal.Applier
	roster    *replication.Roster

	// shown is the frame in the world, and before and after those that At lies between. They are the same at the end.
	shown, before, after journal.Entry
	atEnd                bool
	// coming is what happens between before and after.
	coming []journal.Entry
	// level is the one at before, and loaded the last that the game was told of.
	level, loaded string
	hasLoaded     bool
	// adopted are the level's own entities, which outlive their recorded lives.
	adopted map[arche.Entity]bool

	words []uint64
	err   error
}

// NewPlayer returns a player at the start of a recording. It shows nothing until it is moved. The cursor gives entries of the types.
func NewPlayer(sim *simulation.Simulation, file *replay.File, cursor *journal.Cursor, types journal.Types, loadLevel func(name string)) *Player {
	p := &Player{
		At: float64(file.FirstTick()), sim: sim, file: file, loadLevel: loadLevel,
		cursor: cursor, roster: replication.NewRoster(sim.World), adopted: map[arche.Entity]bool{},
		EventHooks:   make([][]func([]uint64, prediction.Heard), len(sim.World.Events)),
		MessageHooks: make([][]func(journal.Player, []uint64), len(types.Messages)),
	}
	p.applier = journal.Applier{World: sim.World, Bind: p.bind, Remove: p.remove}
	p.roster.Appear = func(e arche.Entity) { sim.CallWhileAlive(p.AppearHooks, e) }
	p.roster.Disappear = func(e arche.Entity) { sim.CallWhileAlive(p.DisappearHooks, e) }
	journal.DropNetworked(sim.World)
	return p
}

func (p *Player) bind(id ecs.NetID, e arche.Entity) {
	if p.sim.World.Has(e, p.sim.World.IDs.Key) {
		p.adopted[e] = true
	}
	p.sim.World.Directory.Bind(id, e)
	p.roster.Add(e)
}

func (p *Player) remove(id ecs.NetID, e arche.Entity) {
	if !p.adopted[e] {
		p.roster.Remove(e)
	}
	p.roster.Retire(e)
	if w := p.sim.World; w.Alive(e) {
		w.Toggle(e, w.IDs.Networked, false)
	}
	delete(p.adopted, e)
	p.sim.World.Directory.Forget(id)
}

// MoveTo goes to a tick, held within the recording. With announce, the hooks hear of the events and messages on the way.
func (p *Player) MoveTo(tick float64, announce bool) error {
	if p.sim.WasReset() {
		return simulation.ErrWorldReset
	}
	if math.IsNaN(tick) {
		tick = p.At
	}
	tick = max(float64(p.file.FirstTick()), min(tick, float64(p.file.LastTick())))
	key := p.file.KeyBlock(int64(tick))
	started, skipsAhead := p.before.Tag == journal.Frame, !announce && key > p.file.KeyBlock(p.after.Tick)
	if !started || p.err != nil || tick < p.At || skipsAhead {
		if announce && p.err == nil {
			key = p.file.KeyBlock(int64(p.At))
		}
		p.cursor.JumpTo(key)
		p.before, p.after, p.coming, p.atEnd = journal.Entry{}, journal.Entry{Tick: -1}, nil, false
	}
	// After damage, only a seek that starts from a keyframe can go on.
	p.err = p.readTo(tick, announce)
	if p.err != nil {
		return p.err
	}
	p.At, p.sim.Tick.Number = tick, int64(tick)
	p.show()
	p.passTo(tick, announce)
	p.interpolate()
	p.roster.Announce()
	return nil
}

// readTo reads on until tick lies between two frames.
func (p *Player) readTo(tick float64, announce bool) error {
	for !p.atEnd && float64(p.after.Tick) <= tick {
		if announce && len(p.coming) > 0 && p.before.Tag == journal.Frame {
			p.show()
		}
		p.passTo(float64(p.after.Tick), announce)
		p.before = p.after
		if err := p.readNextFrame(); err != nil {
			return err
		}
	}
	if p.before.Tag != journal.Frame {
		return errors.Join(replay.ErrDamaged, errors.New("a keyframe has no frame"))
	}
	return nil
}

// readNextFrame sets after, or else atEnd, and keeps what happens on the way.
func (p *Player) readNextFrame() error {
	// What can happen between two frames is bounded, however a file was made.
	const mostComing = 1 << 20
	for {
		entry, err := p.cursor.Next()
		switch {
		case errors.Is(err, io.EOF):
			p.atEnd = true
			return nil
		case err != nil:
			return err
		case entry.Tag == journal.Frame:
			p.after = entry
			return nil
		case entry.Tag != journal.Tick && entry.Tag != journal.Input && entry.Tag != journal.Action && len(p.coming) < mostComing:
			entry.Entities = nil
			p.coming = append(p.coming, entry)
		}
	}
}

func withPlainName(player journal.Player) journal.Player {
	player.Name = protocol.PlainText(player.Name)
	return player
}

// passTo takes what has happened by tick. A join or a message that came after a tick belongs to the next.
func (p *Player) passTo(tick float64, announce bool) {
	for len(p.coming) > 0 {
		entry := p.coming[0]
		if entry.Tag != journal.Event && entry.Tag != journal.Keyframe && entry.Tick < p.file.LastTick() {
			entry.Tick++
		}
		if float64(entry.Tick) > tick {
			return
		}
		p.coming = p.coming[1:]
		p.pass(entry, announce)
	}
}

func (p *Player) pass(entry journal.Entry, announce bool) {
	at := slices.IndexFunc(p.Players, func(player journal.Player) bool { return player.ID == entry.Player.ID })
	switch {
	case entry.Tag == journal.Keyframe:
		p.level, p.Players = entry.Text, p.Players[:0]
		for _, player := range entry.Players {
			p.Players = append(p.Players, withPlainName(player))
		}
	case entry.Tag == journal.Level:
		p.level = entry.Text
	case entry.Tag == journal.Join && at < 0:
		p.Players = append(p.Players, withPlainName(entry.Player))
	case entry.Tag == journal.Leave && at >= 0:
		p.Players = slices.Delete(p.Players, at, at+1)
	case entry.Tag == journal.Message && announce && at >= 0:
		for _, receive := range p.MessageHooks[entry.Kind] {
			receive(p.Players[at], entry.Words)
		}
	case entry.Tag == journal.Event && announce:
		for _, hear := range p.EventHooks[entry.Kind] {
			hear(entry.Words, prediction.Heard{Status: prediction.Received, Tick: entry.Tick, Source: p.sim.World.Directory.Entity(entry.Source)})
		}
	}
}

// show puts the frame before into the world.
func (p *Player) show() {
	if !p.hasLoaded || p.loaded != p.level {
		p.hasLoaded, p.loaded = true, p.level
		p.loadLevel(p.level)
	}
	if p.shown.Tag == journal.Frame && p.shown.Tick == p.before.Tick {
		return
	}
	var patch journal.List
	journal.Pairs(p.shown.Entities, p.before.Entities, func(id ecs.NetID, _, value state.Value) {
		patch = append(patch, journal.Entity{ID: id, Value: value})
	})
	p.applier.Apply(patch)
	p.shown = p.before
	p.sim.World.SyncViews()
}

// interpolate sets the views between the two frames. One that teleports holds until it has.
func (p *Player) interpolate() {
	w, teleports := p.sim.World, state.ComponentOf[ecs.Teleports](p.sim.World)
	share := (p.At - float64(p.before.Tick)) / float64(max(1, p.after.Tick-p.before.Tick))
	for _, entity := range p.before.Entities {
		e, next := p.sim.World.Directory.Entity(entity.ID), p.after.Entities.Find(entity.ID)
		before, _ := entity.Piece(teleports)
		after, _ := next.Piece(teleports)
		for view, c := range w.Viewed {
			from, has := entity.Piece(c)
			if !has || e.IsZero() {
				continue
			}
			n := len(from.Fixed)
			p.words = slices.Grow(p.words[:0], 2*n)[:2*n]
			state.ExactWords(p.words[:n], from, entity.Shape.Form)
			if to, stays := next.Piece(c); stays && c.Interpolate && slices.Equal(before.Fixed, after.Fixed) {
				state.ExactWords(p.words[n:], to, next.Shape.Form)
				w.MixWords(view, p.words[:n], p.words[:n], p.words[n:], share)
			}
			w.Show(e, c, p.words[:n])
		}
	}
}
