package archenet

import (
	"errors"
	"fmt"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/journal"
	"github.com/archenet/archenet/internal/pipeline"
	"github.com/archenet/archenet/internal/playback"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/rewind"
	"github.com/archenet/archenet/replay"
)

// Verified is the outcome of a resimulation that matched its recording.
type Verified struct {
	// Ticks is how many were resimulated.
	Ticks int64
	// StateHash is the [Server.StateHash] after the last.
	StateHash string
}

// Divergence is the error of a resimulation that does not match its recording. Tick is the first whose outcome differs.
// Fields are those that differ, such as "Position.X". A component's bare name means its strings and slices,
// or which entities have it.
type Divergence = playback.Divergence

// Verify runs a recording's inputs through the game's shared and server systems again, and checks every tick's outcome.
// The world holds the level, and ends as the match did. A mismatch is a [*Divergence]. The game must be the one that was recorded.
func Verify[I any](file *replay.File, game *Game[I], world *arche.World, config ...ReplayConfig) (Verified, error) {
	c, err := only(config)
	if err != nil {
		return Verified{}, err
	}
	recorded, err := recordedGame(file, game)
	if err != nil {
		return Verified{}, err
	}
	if recorded.IsPublic {
		return Verified{}, errors.New("archenet: a public recording or a clip has no inputs and no exact state, so it can only be watched")
	}
	if found := game.differencesFrom(recorded); found != "" {
		return Verified{}, fmt.Errorf("%w, and only the same game can verify it: %s", replay.ErrOtherGame, found)
	}
	s, err := NewServer(game, world, ServerConfig{Seed: recorded.Seed, MaxRewind: recorded.MaxRewind, FirstTick: file.FirstTick()})
	if err != nil {
		return Verified{}, err
	}
	defer s.Close()
	cursor := journal.NewCursor(file, s.journalTypes())
	if recorded.Version == 1 {
		ecs.UseVersion1Random(s.sim.Commands)
	} else {
		arche.GetResource[rewind.Rewinder](world).Predicts = func(player PlayerID, e arche.Entity) bool {
			return cursor.Predicts(journal.Prediction{Player: player, ID: s.sim.World.Directory.ID(e)})
		}
	}
	verifier := playback.Verifier[I]{
		Sim: s.sim, Capture: s.capture, Format: s.game.format, Steering: s.steering,
		Cursor: cursor, LoadLevel: c.loadLevel, FinishTick: s.finishRecordedTick,
		RewindTicks: int64(s.captureDepth()) + 2,
	}
	if err := verifier.Run(); err != nil {
		return Verified{}, err
	}
	return Verified{Ticks: s.Tick() - file.FirstTick(), StateHash: s.StateHash()}, nil
}

// finishRecordedTick runs the part of a tick whose changes a recording does not hold as a patch.
func (s *Server[I]) finishRecordedTick() {
	find := func(name Stage) *pipeline.Stage { return s.stages.Find(string(name)) }
	capture := find(StageCapture)
	pipeline.Sequence{find(StageApplyInput).After, find(StageSimulate), capture.Before, capture.System}.Update(s.sim.World.World)
	// Nobody is there to be sent the tick's events, and this drops them.
	s.sender.Send(s.clock.Now)
}

// recordedGame reads what a file says of its game.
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
	return recorded, nil
}

// differencesFrom says how a game differs from a recorded one, or returns "".
func (g *Game[I]) differencesFrom(recorded journal.Game) string {
	var schema []protocol.SchemaEntry
	for _, f := range recorded.Facts {
		schema = append(schema, protocol.SchemaEntry{Subject: f[0], Value: f[1]})
	}
	return PlainText(protocol.Differences(g.recordedSchema(), schema, "this game", "the recording"))
}
