package archenet

import (
	"errors"
	"fmt"
	"slices"
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/journal"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/migrate"
	"github.com/archenet/archenet/internal/playback"
	"github.com/archenet/archenet/replay"
)

// ReplayConfig holds the settings of [Watch] and [Verify].
type ReplayConfig struct {
	// OnLevel, if set, is called with the first level's name, and again whenever the level changes.
	OnLevel func(name string)
}

func (c ReplayConfig) loadLevel(name string) {
	if c.OnLevel != nil {
		c.OnLevel(name)
	}
}

// Playback plays a recording into a world, as a spectator's client would have it: components hold the last
// recorded frame, and views are interpolated toward the next. No system runs, so it works for any game.
type Playback[I any] struct {
	gameWorld[I]
	file        *replay.File
	player      *playback.Player
	differences []string
}

// Watch returns a playback at the start of a recording. The world holds the level, and is first filled by
// [Playback.Seek] or [Playback.Advance], so that hooks can be added before that. The game may have changed since the
// recording: types and fields are matched by name, and [Playback.Differences] lists the rest.
func Watch[I any](file *replay.File, game *Game[I], world *arche.World, config ...ReplayConfig) (*Playback[I], error) {
	c, err := only(config)
	if err != nil {
		return nil, err
	}
	recorded, err := recordedGame(file, game)
	if err != nil {
		return nil, err
	}
	bound, err := newGameWorld(game, world, onNeither, nil)
	if err != nil {
		return nil, err
	}
	p := &Playback[I]{gameWorld: bound, file: file}
	cursor, err := p.openCursor(recorded)
	if err != nil {
		return nil, err
	}
	bound.sim.Start(nil)
	p.player = playback.NewPlayer(bound.sim, file, cursor, bound.journalTypes(), c.loadLevel)
	return p, nil
}

// openCursor returns a cursor that gives the recording's entries in this game's types.
func (p *Playback[I]) openCursor(recorded journal.Game) (*journal.Cursor, error) {
	if p.game.differencesFrom(recorded) == "" {
		return journal.NewCursor(p.file, p.journalTypes()), nil
	}
	migration, err := migrate.New(recorded.Facts, p.journalTypes())
	if mismatch := new(migrate.Mismatch); errors.As(err, mismatch) {
		return nil, fmt.Errorf("%w: %s", replay.ErrOtherGame, PlainText(mismatch.Error()))
	} else if err != nil {
		return nil, fmt.Errorf("%w in its description of the game: %s", replay.ErrDamaged, PlainText(err.Error()))
	}
	migration.SetNewResources()
	for _, difference := range migration.Differences {
		p.differences = append(p.differences, PlainText(difference))
	}
	tickRate := migration.Stored.World.TickRate
	p.sim.Tick.Length, p.sim.Tick.Delta = time.Second/time.Duration(tickRate), 1/float32(tickRate)
	cursor := journal.NewCursor(p.file, migration.Stored)
	cursor.Migrate = migration.Entry
	return cursor, nil
}

// Differences lists each type and field that is new, gone, renamed or converted since the recording, such as "Ship.Shield is new".
func (p *Playback[I]) Differences() []string { return slices.Clone(p.differences) }

// OnAppear is as [Client.OnAppear].
func (p *Playback[I]) OnAppear(appear func(e arche.Entity)) {
	p.player.AppearHooks = append(p.player.AppearHooks, appear)
}

// OnDisappear is as [Client.OnDisappear].
func (p *Playback[I]) OnDisappear(disappear func(e arche.Entity)) {
	p.player.DisappearHooks = append(p.player.DisappearHooks, disappear)
}

// OnPlayedEvent has hear called with each event of type E that [Playback.Advance] passes. It panics if E is not marked.
func OnPlayedEvent[E, I any](p *Playback[I], hear func(event E, heard Heard)) {
	kind, decode := mark.Decoder[E](p.game.registry.Events(), "Event", p.sim.World.Context)
	hooks := p.player.EventHooks
	hooks[kind] = append(hooks[kind], func(words []uint64, heard Heard) { hear(decode(words), heard) })
}

// OnPlayedMessage has receive called with each message of type M from a player that [Playback.Advance] passes.
// It panics if M is not marked.
func OnPlayedMessage[M, I any](p *Playback[I], receive func(from Player, message M)) {
	kind, decode := mark.Decoder[M](p.game.registry.Messages(), "Message", p.sim.World.Context)
	hooks := p.player.MessageHooks
	hooks[kind] = append(hooks[kind], func(from journal.Player, words []uint64) { receive(Player(from), decode(words)) })
}

// Tick is where the playback is, with its fraction.
func (p *Playback[I]) Tick() float64 { return p.player.At }

// Done reports whether the playback is at the recording's last tick.
func (p *Playback[I]) Done() bool { return p.player.At >= float64(p.file.LastTick()) }

// Players returns who is in the match at this point.
func (p *Playback[I]) Players() []Player {
	var players []Player
	for _, player := range p.player.Players {
		players = append(players, Player(player))
	}
	return players
}

// Entity returns the entity with this ID, or zero if there is none at this point.
func (p *Playback[I]) Entity(id NetID) arche.Entity { return p.sim.World.Directory.Entity(id) }

// Close frees the world for another use. Its entities stay.
func (p *Playback[I]) Close() { p.sim.Release() }

// Advance plays on by a length of the match's time, and announces the events and messages on the way.
// Scale the time to change the speed. A negative one seeks back.
func (p *Playback[I]) Advance(elapsed time.Duration) error {
	return p.player.MoveTo(p.player.At+float64(elapsed)/float64(p.sim.Tick.Length), elapsed >= 0)
}

// Seek goes to a tick, held within the recording, from the nearest keyframe. It announces no event or message.
func (p *Playback[I]) Seek(tick float64) error { return p.player.MoveTo(tick, false) }
