package archenet

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/internal/journal"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replay"
)

// ReplayConfig holds the settings of [Watch] and [Verify].
type ReplayConfig struct {
	// OnLevel, if set, is called with the first level's name, and again whenever the level changes.
	OnLevel func(name string)
}

// Verified is the outcome of a resimulation that matched its recording.
type Verified struct {
	// Ticks is how many were resimulated.
	Ticks int64
	// StateHash is the [Server.StateHash] after the last.
	StateHash string
}

// Divergence is the error of a resimulation that does not match its recording.
type Divergence struct {
	// Tick is the first whose outcome differs.
	Tick int64
	// Fields are those that differ, such as "Position.X". A component's bare name means its strings and slices,
	// or which entities have it.
	Fields []string
}

func (d *Divergence) Error() string {
	return fmt.Sprintf("the resimulation first differs from the recording at tick %d, in %s", d.Tick, strings.Join(d.Fields, ", "))
}

// recordedGame reads what a file says of its game, and checks that it is this one.
func recordedGame[I any](file *replay.File, g *Game[I]) (journal.Game, error) {
	if file == nil || g == nil {
		return journal.Game{}, errors.New("archenet: the recording or the game is nil")
	}
	if err := g.Err(); err != nil {
		return journal.Game{}, err
	}
	recorded, err := journal.DecodeGame(file.Game())
	if err != nil {
		return recorded, fmt.Errorf("%w in its description of the game: %w", replay.ErrDamaged, err)
	}
	if recorded.Version > journal.Version {
		return recorded, fmt.Errorf("%w: its content has version %d, and this build reads up to %d", replay.ErrNewer, recorded.Version, journal.Version)
	}
	var facts []fact
	for _, f := range recorded.Facts {
		facts = append(facts, fact{f[0], f[1]})
	}
	if found := differences(recordedFacts(g.describe()), facts, "this game", "the recording"); found != "" {
		return recorded, fmt.Errorf("%w: %s", replay.ErrOtherGame, PlainText(found))
	}
	return recorded, nil
}

// Verify runs a recording's inputs through the game's shared and server systems again, and checks every tick's outcome.
// The world holds the level, and ends as the match did. A mismatch is a [*Divergence].
func Verify[I any](file *replay.File, game *Game[I], world *arche.World, config ...ReplayConfig) (Verified, error) {
	c, err := only(config)
	if err != nil {
		return Verified{}, err
	}
	recorded, err := recordedGame(file, game)
	if err != nil {
		return Verified{}, err
	}
	s, err := NewServer(game, world, ServerConfig{Seed: recorded.Seed, MaxRewind: recorded.MaxRewind, FirstTick: file.FirstTick()})
	if err != nil {
		return Verified{}, err
	}
	defer s.Close()
	if recorded.Version == 1 {
		ecs.UseVersion1Random(s.commands)
	}
	v := &verifier[I]{
		server: s, config: c, cursor: journal.NewCursor(file, s.journalTypes()), players: map[PlayerID]*inputlog.Playback[I]{},
		applier: journal.Applier{World: s.world, Bind: s.capture.Restore, Remove: func(_ NetID, e arche.Entity) { s.world.RemoveEntity(e) }},
	}
	for {
		entry, err := v.cursor.Next()
		if err == nil {
			err = v.play(entry)
		}
		switch {
		case err == nil:
		case v.diverged != nil:
			return Verified{}, v.diverged
		case errors.Is(err, io.EOF):
			return Verified{Ticks: s.tick.Number - file.FirstTick(), StateHash: s.StateHash()}, nil
		default:
			return Verified{}, err
		}
	}
}

type verifier[I any] struct {
	server  *Server[I]
	config  ReplayConfig
	cursor  *journal.Cursor
	applier journal.Applier
	players map[PlayerID]*inputlog.Playback[I]
	started bool

	exact    journal.List
	digest   journal.Digest
	diverged *Divergence
}

func (v *verifier[I]) play(entry journal.Entry) error {
	switch {
	case entry.Tag == journal.Tick:
		return v.tick(entry.Digest)
	case entry.Tag == journal.Keyframe && v.started:
		return v.check(entry.Entities)
	case entry.Tag == journal.Keyframe:
		v.start(entry)
	case entry.Tag == journal.Outside:
		v.restore(entry)
	case entry.Tag == journal.Level:
		v.config.loadLevel(entry.Text)
	}
	return nil
}

func (c ReplayConfig) loadLevel(name string) {
	if c.OnLevel != nil {
		c.OnLevel(name)
	}
}

// start replaces whatever networked entities the level came with by the recorded ones.
func (v *verifier[I]) start(keyframe journal.Entry) {
	v.started = true
	v.config.loadLevel(keyframe.Text)
	dropNetworked(v.server.world)
	v.restore(keyframe)
	v.server.capture.Update(keyframe.Tick)
}

// dropNetworked removes the networked entities. Those with a key stay, as the level's own.
func dropNetworked(w *state.World) {
	networked := arche.All(w.IDs.Networked)
	for _, e := range w.Matches(&networked) {
		if w.Directory.Forget(w.Directory.ID(e)); w.Has(e, w.IDs.Key) {
			w.Toggle(e, w.IDs.Networked, false)
		} else {
			w.RemoveEntity(e)
		}
	}
}

func (v *verifier[I]) restore(entry journal.Entry) {
	v.applier.Apply(entry.Entities)
	v.server.capture.RestoreLastID(entry.LastID)
	if n := len(entry.Entities); n > 0 {
		v.server.capture.RestoreLastID(max(entry.LastID, entry.Entities[n-1].ID))
	}
	v.server.schedule.Rebuild()
}

func (v *verifier[I]) tick(recorded journal.Digest) error {
	s := v.server
	s.tick.Number++
	s.capture.Prepare()
	v.steer()
	s.simulate()
	// Nobody is there to be sent this tick's events.
	s.sender.Send(s.now)

	v.exact.Load(s.world.Everything, s.capture.Entities())
	v.cursor.Digester.Digest(&v.digest, v.exact)
	fields := v.cursor.Digester.Differing(v.digest, recorded)
	if v.diverged == nil && (len(fields) > 0 || v.digest.Whole != recorded.Whole) {
		v.diverged = &Divergence{Tick: s.tick.Number, Fields: []string{"a field whose short hash is the same"}}
	}
	// A field's hash misses one difference in 16, and then a later tick names it.
	if len(fields) > 0 {
		v.diverged.Fields = fields
		return v.diverged
	}
	return nil
}

func (v *verifier[I]) steer() {
	s, inputs := v.server, v.cursor.Inputs
	maps.DeleteFunc(v.players, func(id PlayerID, _ *inputlog.Playback[I]) bool { return inputs[id] == nil })
	for id, input := range inputs {
		if v.players[id] == nil {
			v.players[id] = inputlog.NewPlayback(s.game.format, s.world)
		}
		v.players[id].Next(s.tick.Number, *input)
		input.Press.Number = 0
	}
	s.steering.Follow(func(id PlayerID) (log Log[I], found bool) {
		if player := v.players[id]; player != nil {
			return player.Log(), true
		}
		return log, false
	})
	s.steering.Update()
}

// check compares all of the state with a keyframe, which no hash can get past.
func (v *verifier[I]) check(recorded journal.List) error {
	var fields []string
	journal.Pairs(v.exact, recorded, func(_ NetID, ours, theirs state.Value) {
		switch {
		case len(fields) > 0:
		case ours.Shape == nil || theirs.Shape == nil:
			fields = []string{"(entities)"}
		default:
			for _, d := range v.server.world.Everything.Differences(ours, theirs) {
				fields = append(fields, d.Field)
			}
		}
	})
	if len(fields) == 0 {
		return nil
	}
	if v.diverged == nil {
		v.diverged = &Divergence{Tick: v.server.tick.Number}
	}
	v.diverged.Fields = fields
	return v.diverged
}
