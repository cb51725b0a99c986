package archenet

import (
	"errors"
	"io"
	"math"
	"slices"
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/journal"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replay"
	"github.com/archenet/archenet/replication"
)

// Playback plays a recording into a world, as a spectator's client would have it: components hold the last
// recorded frame, and views are interpolated toward the next. No system runs, so it works for any game.
type Playback[I any] struct {
	stage[I]
	file    *replay.File
	config  ReplayConfig
	cursor  *journal.Cursor
	applier journal.Applier
	roster  *replication.Roster

	at float64
	// shown is the frame in the world, and before and after those that at lies between. They are the same at the end.
	shown, before, after journal.Entry
	atEnd                bool
	// coming is what happens between before and after.
	coming []journal.Entry
	// level is the one at before, and loaded the last that the game was told of.
	level, loaded string
	hasLoaded     bool
	players       []Player
	// adopted are the level's own entities, which outlive their recorded lives.
	adopted map[arche.Entity]bool

	appear, disappear []func(arche.Entity)
	events            [][]func([]uint64, Heard)
	messages          [][]func(Player, []uint64)
	words             []uint64
	err               error
}

// Watch returns a playback at the start of a recording. The world holds the level, and is first filled by
// [Playback.Seek] or [Playback.Advance], so that hooks can be added before that.
func Watch[I any](file *replay.File, game *Game[I], world *arche.World, config ...ReplayConfig) (*Playback[I], error) {
	c, err := only(config)
	if err != nil {
		return nil, err
	}
	if _, err := recordedGame(file, game); err != nil {
		return nil, err
	}
	stage, err := newStage(game, world, 0, nil)
	if err != nil {
		return nil, err
	}
	p := &Playback[I]{
		stage: stage, file: file, config: c, cursor: journal.NewCursor(file, stage.journalTypes()),
		roster: replication.NewRoster(stage.world), at: float64(file.FirstTick()), adopted: map[arche.Entity]bool{},
		events:   make([][]func([]uint64, Heard), len(game.registry.Events())),
		messages: make([][]func(Player, []uint64), len(game.registry.Messages())),
	}
	p.applier = journal.Applier{World: p.world, Bind: p.bind, Remove: p.remove}
	p.roster.Appear = func(e arche.Entity) { p.callWhileAlive(p.appear, e) }
	p.roster.Disappear = func(e arche.Entity) { p.callWhileAlive(p.disappear, e) }
	dropNetworked(p.world)
	return p, nil
}

func (p *Playback[I]) bind(id NetID, e arche.Entity) {
	if p.world.Has(e, p.world.IDs.Key) {
		p.adopted[e] = true
	}
	p.world.Directory.Bind(id, e)
	p.roster.Add(e)
}

func (p *Playback[I]) remove(id NetID, e arche.Entity) {
	if !p.adopted[e] {
		p.roster.Remove(e)
	} else if p.roster.Retire(e); p.world.Alive(e) {
		p.world.Toggle(e, p.world.IDs.Networked, false)
	}
	delete(p.adopted, e)
	p.world.Directory.Forget(id)
}

// OnAppear is as [Client.OnAppear].
func (p *Playback[I]) OnAppear(appear func(e arche.Entity)) { p.appear = append(p.appear, appear) }

// OnDisappear is as [Client.OnDisappear].
func (p *Playback[I]) OnDisappear(disappear func(e arche.Entity)) {
	p.disappear = append(p.disappear, disappear)
}

// OnPlayedEvent has hear called with each event of type E that [Playback.Advance] passes. It panics if E is not marked.
func OnPlayedEvent[E, I any](p *Playback[I], hear func(event E, heard Heard)) {
	at, decode := decoder[E](p.game.registry.Events(), "Event", p.world.Context)
	p.events[at] = append(p.events[at], func(words []uint64, heard Heard) { hear(decode(words), heard) })
}

// OnPlayedMessage has receive called with each message of type M from a player that [Playback.Advance] passes.
// It panics if M is not marked.
func OnPlayedMessage[M, I any](p *Playback[I], receive func(from Player, message M)) {
	at, decode := decoder[M](p.game.registry.Messages(), "Message", p.world.Context)
	p.messages[at] = append(p.messages[at], func(from Player, words []uint64) { receive(from, decode(words)) })
}

// Tick is where the playback is, with its fraction.
func (p *Playback[I]) Tick() float64 { return p.at }

// Done reports whether the playback is at the recording's last tick.
func (p *Playback[I]) Done() bool { return p.at >= float64(p.file.LastTick()) }

// Players returns who is in the match at this point.
func (p *Playback[I]) Players() []Player { return slices.Clone(p.players) }

// Entity returns the entity with this ID, or zero if there is none at this point.
func (p *Playback[I]) Entity(id NetID) arche.Entity { return p.world.Directory.Entity(id) }

// Close frees the world for another use. Its entities stay.
func (p *Playback[I]) Close() { p.vacate() }

// Advance plays on by a length of the match's time, and announces the events and messages on the way.
// Scale the time to change the speed. A negative one seeks back.
func (p *Playback[I]) Advance(elapsed time.Duration) error {
	return p.moveTo(p.at+float64(elapsed)/float64(p.tick.Length), elapsed >= 0)
}

// Seek goes to a tick, held within the recording, from the nearest keyframe. It announces no event or message.
func (p *Playback[I]) Seek(tick float64) error { return p.moveTo(tick, false) }

func (p *Playback[I]) moveTo(tick float64, announce bool) error {
	if p.wasReset() {
		return ErrWorldReset
	}
	if math.IsNaN(tick) {
		tick = p.at
	}
	tick = max(float64(p.file.FirstTick()), min(tick, float64(p.file.LastTick())))
	key := p.file.KeyBlock(int64(tick))
	if started := p.before.Tag == journal.Frame; !started || p.err != nil || tick < p.at || !announce && key > p.file.KeyBlock(p.after.Tick) {
		if announce && p.err == nil {
			key = p.file.KeyBlock(int64(p.at))
		}
		p.cursor.JumpTo(key)
		p.before, p.after, p.coming, p.atEnd = journal.Entry{}, journal.Entry{Tick: -1}, nil, false
	}
	// After damage, only a seek that starts from a keyframe can go on.
	if p.err = p.readTo(tick, announce); p.err != nil {
		return p.err
	}
	p.at, p.tick.Number = tick, int64(tick)
	p.show()
	p.passTo(tick, announce)
	p.interpolate()
	p.roster.Announce()
	return nil
}

// readTo reads on until tick lies between two frames.
func (p *Playback[I]) readTo(tick float64, announce bool) error {
	// What can happen between two frames is bounded, however a file was made.
	const mostComing = 1 << 20
	for !p.atEnd && float64(p.after.Tick) <= tick {
		if announce && len(p.coming) > 0 && p.before.Tag == journal.Frame {
			p.show()
		}
		p.passTo(float64(p.after.Tick), announce)
		for p.before = p.after; ; {
			entry, err := p.cursor.Next()
			if p.atEnd = errors.Is(err, io.EOF); p.atEnd {
				break
			} else if err != nil {
				return err
			}
			if entry.Tag == journal.Frame {
				p.after = entry
				break
			}
			if entry.Entities = nil; entry.Tag != journal.Tick && entry.Tag != journal.Input && len(p.coming) < mostComing {
				p.coming = append(p.coming, entry)
			}
		}
	}
	if p.before.Tag != journal.Frame {
		return errors.Join(replay.ErrDamaged, errors.New("a keyframe has no frame"))
	}
	return nil
}

// passTo takes what has happened by tick. A join or a message that came after a tick belongs to the next.
func (p *Playback[I]) passTo(tick float64, announce bool) {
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

func (p *Playback[I]) pass(entry journal.Entry, announce bool) {
	at := slices.IndexFunc(p.players, func(player Player) bool { return player.ID == entry.Player.ID })
	switch {
	case entry.Tag == journal.Keyframe:
		p.level, p.players = entry.Text, p.players[:0]
		for _, player := range entry.Players {
			p.players = append(p.players, Player{player.ID, PlainText(player.Name), player.Spectator})
		}
	case entry.Tag == journal.Level:
		p.level = entry.Text
	case entry.Tag == journal.Join && at < 0:
		p.players = append(p.players, Player{entry.Player.ID, PlainText(entry.Player.Name), entry.Player.Spectator})
	case entry.Tag == journal.Leave && at >= 0:
		p.players = slices.Delete(p.players, at, at+1)
	case entry.Tag == journal.Message && announce && at >= 0:
		for _, receive := range p.messages[entry.Kind] {
			receive(p.players[at], entry.Words)
		}
	case entry.Tag == journal.Event && announce:
		for _, hear := range p.events[entry.Kind] {
			hear(entry.Words, Heard{Status: Received, Tick: entry.Tick, Source: p.Entity(entry.Source)})
		}
	}
}

// show puts the frame before into the world.
func (p *Playback[I]) show() {
	if !p.hasLoaded || p.loaded != p.level {
		p.hasLoaded, p.loaded = true, p.level
		p.config.loadLevel(p.level)
	}
	if p.shown.Tag == journal.Frame && p.shown.Tick == p.before.Tick {
		return
	}
	var patch journal.List
	journal.Pairs(p.shown.Entities, p.before.Entities, func(id NetID, _, value state.Value) {
		patch = append(patch, journal.Entity{ID: id, Value: value})
	})
	p.applier.Apply(patch)
	p.shown = p.before
	p.world.SyncViews()
}

// interpolate sets the views between the two frames. One that teleports holds until it has.
func (p *Playback[I]) interpolate() {
	w, teleports := p.world, state.ComponentOf[ecs.Teleports](p.world)
	share := (p.at - float64(p.before.Tick)) / float64(max(1, p.after.Tick-p.before.Tick))
	for _, entity := range p.before.Entities {
		e, next := p.Entity(entity.ID), p.after.Entities.Find(entity.ID)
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
