package archenet

import (
	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/judge"
	"github.com/archenet/archenet/prediction"
	"github.com/archenet/archenet/replication"
)

type (
	// Verdict is what [Server.Judge] has found. Its String is a table.
	//
	//   - Frames have been judged, and Glitched of them have a fault.
	//   - Eased frames draw something off its path on purpose, and Mispredicted ones show a prediction that was wrong.
	//     Neither is a glitch.
	//   - Glitches ranks the faults, with the most frames first.
	Verdict = judge.Verdict

	// Glitch is one sort of fault in what clients drew.
	//
	//   - Kind is ghost, missing, astray, freeze, leap, step back or event out of step.
	//   - Cause can be shown, and Type is the component or the event. Frames counts those that have all three.
	//   - Player saw one such in Entity, in their Frame, which counts their Updates since the judge began. Example says all of it.
	Glitch = judge.Glitch
)

// Judge compares what one of this server's clients draws and hears in each Update with what the server had at the time
// that is shown. It allows one snapshot interval plus a frame. It is for tests: the client must be updated on the server's
// goroutine. Calling it again for the same client forgets that client's frames so far, such as those of a warm-up.
// It panics for a client of another build that [ServerConfig.MixedBuilds] would let in.
func (s *Server[I]) Judge(c *Client[I]) {
	if build, _ := s.compareGames(c.connection.Hello.Schema); build != nil {
		panic("archenet: Judge compares a client with a server of the same build: judge each build in a match of its own")
	}
	if s.judge == nil {
		s.attachJudge()
	}
	if c.viewer != nil {
		c.viewer.Restart()
		return
	}
	c.attachViewer(s.judge)
}

// Verdict returns what [Server.Judge] has found, over all of its clients. A frame is judged once the server has passed
// the time that it predicts, which takes about a round trip.
func (s *Server[I]) Verdict() Verdict {
	if s.judge == nil {
		return Verdict{}
	}
	return s.judge.Verdict()
}

func (s *Server[I]) attachJudge() {
	s.judge = judge.New(judge.Server{
		World: s.sim.World, Tick: s.sim.Tick, Interval: s.game.snapshotInterval(), Entities: s.capture.Entities(),
		Predicts: s.ownership.ClientPredicts,
		Owns:     func(player PlayerID, e arche.Entity) bool { return s.sharesConnection(s.sim.World.OwnerOf(e), player) },
		Sees: func(player PlayerID, id NetID) bool {
			if interest := &s.sender.Interest; interest.Locate == nil && interest.Rule == nil {
				return true
			}
			session := s.sessions.Find(player)
			return session != nil && session.Peer != nil && session.Peer.Sees(id)
		},
	})
	captured := arche.GetResource[replication.Captured](s.sim.World.World)
	s.attach(Before(StageSend), SystemFunc(func(*arche.World) { s.judge.RecordWorld(captured.Events) }))
	s.attach(After(StageSend), SystemFunc(func(*arche.World) {
		if s.sim.World.Timeline.EndsNetTick(s.sim.Tick) {
			s.judge.RecordSight()
		}
	}))
}

// attachViewer has the judge read the views after the game's own systems, as a screen would.
func (c *Client[I]) attachViewer(j *judge.Judge) {
	c.viewer = j.Watch(judge.Client{
		World: c.sim.World, Tick: c.sim.Tick, Frame: c.sim.Frame, Player: c.Player,
		SnapshotTick: func() int64 { return c.timing.SnapshotTick }, ViewTick: func() float64 { return c.views.NetTime },
	})
	for kind, event := range c.sim.World.Events {
		c.hooks.events[kind] = append(c.hooks.events[kind], func(_ []uint64, heard Heard) {
			if heard.Status == Received && !event.Builtin {
				c.viewer.Hear(kind, c.level.HeardAt, heard.Source)
			}
		})
	}
	// Each level has a predictor of its own.
	var playing *prediction.Predictor
	c.attach(Before(StageUpdateViews), SystemFunc(func(*arche.World) { c.viewer.BeginFrame() }))
	c.attach(After(StageUpdateViews), SystemFunc(func(*arche.World) {
		switch level := c.level.Predictor; {
		case level == playing && c.Err() == nil:
		case c.state == Playing && level.Started() && c.Err() == nil:
			playing = level
			c.viewer.BeginLevel()
		default:
			c.viewer.EndLevel()
		}
		c.viewer.EndFrame()
	}))
}
