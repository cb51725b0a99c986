package archenet

import (
	"errors"
	"fmt"
	"reflect"
	"sync"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/save"
)

// savedMarkers are the components, beside the marked ones, that a save keeps. Their order is part of the format.
var savedMarkers = save.Markers{
	reflect.TypeFor[Exact](), reflect.TypeFor[AlwaysVisible](), reflect.TypeFor[PredictedByAll](),
	reflect.TypeFor[OutlivesOwner](), reflect.TypeFor[LeavesWithOwner](),
}

// Save copies the match: every networked entity's marked state, the marked resources, the tick, the seed, the level and the
// players' places. It only copies memory, and leaves the rest of the work to whoever writes the save. Call it outside Update.
func (s *Server[I]) Save() (*Save, error) { return s.save(false) }

// HandOver ends this process's part in the match. It takes a save, and gives it to write. If that succeeds, it tells the clients
// to wait and closes; they carry on with the server that restores the save at the same address, with the same identity.
// Nobody leaves. If write fails, the match goes on, and the save becomes an ordinary one, in any file that
// [Save.WriteFile] has put it in too. Call it outside Update.
func (s *Server[I]) HandOver(write func(*Save) error) error {
	saved, err := s.save(true)
	if err != nil {
		return err
	}
	if err := write(saved); err != nil {
		return fmt.Errorf("archenet: the match was not handed over: %w", errors.Join(err, saved.spend()))
	}
	s.isHandingOver = true
	return s.Close()
}

func (s *Server[I]) save(isHandOver bool) (*Save, error) {
	switch {
	case s.err != nil:
		return nil, s.err
	case s.running || s.stages.InFrame():
		return nil, errors.New("archenet: a match is saved between two calls of Update: have the hook set a flag, and save after Update")
	case s.sim.Panicked:
		return nil, errors.New("archenet: a panic has left the world half changed, so it is not saved")
	}
	s.noteRestore()
	// Whoever has been kicked since the last Update must not come back with the save.
	s.guard(SystemFunc(func(*arche.World) { s.sessions.RemoveLeavers() }))
	if s.err != nil {
		return nil, s.err
	}
	s.capture.Prepare()
	s.capture.NumberAll()
	places, err := s.sessions.Save(isHandOver)
	if err != nil {
		return nil, fmt.Errorf("archenet: %w", err)
	}
	w := s.sim.World
	match := &save.Match{
		Facts: s.storedFacts(), Seed: s.config.Seed, Tick: s.sim.Tick.Number, NetTick: ecs.NetTick(s.sim.Tick),
		HasSpeed: w.Timeline.Changes > 0, Speed: w.Timeline.Current(), Level: s.sessions.Level.Name, Epoch: s.sessions.Level.Epoch,
		LastID: s.capture.LastID(), Places: places, Grants: s.ownership.Save(),
	}
	world := save.CopyWorld(w, savedMarkers)
	s.saves++
	return &Save{match: match, number: s.saves, files: &s.savedFiles, file: sync.OnceValues(func() (save.File, error) {
		if err := world.Encode(match); err != nil {
			return save.File{}, err
		}
		content, err := match.Encode()
		if err != nil {
			return save.File{}, err
		}
		return save.NewFile(content)
	})}, nil
}
