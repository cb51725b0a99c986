package archenet

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/journal"
	"github.com/archenet/archenet/internal/migrate"
	"github.com/archenet/archenet/internal/save"
	"github.com/archenet/archenet/internal/server"
)

// A server that has crashed may have given out this many IDs since its last save, and so the next skips them.
const skippedEntities, skippedPlayers = 1 << 24, 1 << 16

// maxLostRuns keeps a server that crashes at every start from using up the IDs. Beyond it, the oldest run's are used again.
const maxLostRuns = 256

// restoration is a save that has been decoded in this game's types.
type restoration struct {
	*save.Match
	entities journal.List
	// migration is nil if the save is of this build.
	migration *migrate.Migration
	// lostRuns counts the times that a server may have run on from the save, and been lost.
	lostRuns uint64
}

// decodeSave returns nil if the server starts from no save. It leaves the world's entities alone.
func (s *Server[I]) decodeSave() (*restoration, error) {
	saved := cmp.Or(s.config.Restore, s.config.Load)
	if saved == nil {
		return nil, nil
	}
	if saved.match == nil {
		return nil, errors.New("archenet: ServerConfig has a zero Save: get one from OpenSave, ReadSave or Server.Save, or leave it nil")
	}
	saved.files.Lock()
	file, err := saved.currentFile()
	saved.files.Unlock()
	if err != nil {
		return nil, fmt.Errorf("archenet: %w", err)
	}
	r, types := &restoration{Match: saved.match}, s.sim.World
	if !r.IsHandOver || file.Restores > 0 {
		r.lostRuns = 1 + uint64(file.Restores%maxLostRuns)
	}
	if !slices.Equal(r.Facts, s.storedFacts()) {
		r.migration, err = migrate.New(r.Facts, s.journalTypes())
		if errors.As(err, new(migrate.Mismatch)) {
			return nil, fmt.Errorf("%w: %s", ErrSaveOtherGame, PlainText(err.Error()))
		} else if err != nil {
			return nil, damagedSave(err)
		}
		types = r.migration.Stored.World
	}
	r.entities, err = journal.DecodeEntities(types, r.Entities)
	if err == nil && r.migration != nil {
		r.entities, err = r.migration.Entities(r.entities)
	}
	if n := len(r.entities); err == nil && n > 0 && r.entities[n-1].ID > r.LastID {
		err = errors.New("an entity's ID is out of range")
	}
	if err := cmp.Or(err, checkLevelName(r.Level)); err != nil {
		return nil, damagedSave(err)
	}
	s.config.Seed, s.config.Level, s.config.FirstTick = r.Seed, r.Level, r.Tick
	return r, nil
}

func damagedSave(err error) error {
	return fmt.Errorf("%w: %s", ErrSaveDamaged, PlainText(err.Error()))
}

// restore makes a server that has just been started what the save says. After an error the world is as it was.
func (s *Server[I]) restore(r *restoration) error {
	w := s.sim.World
	ecs.SetNetTick(s.sim.Tick, r.NetTick)
	if r.HasSpeed {
		w.Timeline.Add(r.Speed)
	}
	if w.Timeline.TickAt(r.NetTick) != r.Tick {
		return damagedSave(errors.New("its speed does not lead to its tick"))
	}
	gone, err := s.restorePlaces(r)
	if err != nil {
		return damagedSave(err)
	}
	save.Restore(w, r.Match, r.entities, savedMarkers, s.capture.Restore)
	s.capture.RestoreLastID(r.LastID + NetID(r.lostRuns*skippedEntities))
	s.carryResources()
	if r.migration != nil {
		r.migration.SetNewResources()
		for _, difference := range slices.Concat(changedFacts(r.Facts, s.storedFacts()), r.migration.Differences) {
			s.differences = append(s.differences, PlainText(difference))
		}
	}
	s.ownership.Restore(r.Grants)
	for _, player := range gone {
		s.ownership.Release(player)
	}
	if s.config.Restore != nil {
		s.sessions.FindEntities(&r.Places)
	}
	s.capture.Prepare()
	s.sim.Schedule.Rebuild()
	if s.config.Load != nil && s.Speed() != 1 {
		s.clock.SetSpeed(1)
	}
	s.clock.FollowSpeed()
	s.sim.Log.Info("the match was restored", "tick", r.Tick, "players", len(s.sessions.All), "seamless", r.lostRuns == 0, "differences", s.differences)
	return nil
}

// restorePlaces returns the players who are not to be waited for.
func (s *Server[I]) restorePlaces(r *restoration) (gone []PlayerID, err error) {
	if s.config.Load != nil {
		r.lostRuns = 0
		return s.sessions.Load(&r.Places)
	}
	how := server.Restoring{
		IsSeamless: r.lostRuns == 0, SkippedPlayers: r.lostRuns * skippedPlayers,
		HasSameActions: slices.Equal(factsOfActions(r.Facts), factsOfActions(s.storedFacts())),
	}
	if r.migration != nil {
		how.Saver = r.migration
	}
	s.sessions.Level.Epoch = r.Epoch
	s.admissions.MatchSecret = r.Secret
	return nil, s.sessions.Restore(&r.Places, how)
}

// changedFacts lists what differs of the game as a whole, and of how each type is sent.
func changedFacts(saved, present [][2]string) (differences []string) {
	was := map[string]string{}
	for _, fact := range saved {
		was[fact[0]] = fact[1]
	}
	for _, fact := range present {
		if old, isSaved := was[fact[0]]; isSaved && old != fact[1] && !strings.Contains(fact[0], " field ") {
			differences = append(differences, fmt.Sprintf("%s was %s, and is %s", fact[0], old, fact[1]))
		}
	}
	return differences
}

func factsOfActions(facts [][2]string) [][2]string {
	return slices.DeleteFunc(slices.Clone(facts), func(fact [2]string) bool { return !strings.HasPrefix(fact[0], "action ") })
}

// noteRestore spends the save that the server was started from, once the server does anything with the match.
func (s *Server[I]) noteRestore() {
	saved := s.config.Restore
	s.config.Restore, s.config.Load = nil, nil
	if saved == nil {
		return
	}
	if err := saved.spend(); err != nil {
		s.sim.Log.Error("the save could not be marked as restored, so a second restore of it may use IDs again", "error", err)
	}
}

// Differences lists each type and field that is new, gone, renamed or converted since the save that the server was started from,
// such as "Ship.Shield is new".
func (s *Server[I]) Differences() []string { return slices.Clone(s.differences) }
