package archenet

import (
	"slices"
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/internal/admission"
	"github.com/archenet/archenet/internal/explain"
	"github.com/archenet/archenet/internal/ownership"
	"github.com/archenet/archenet/internal/pipeline"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/recording"
	"github.com/archenet/archenet/internal/rewind"
	"github.com/archenet/archenet/internal/server"
	"github.com/archenet/archenet/internal/simulation"
	"github.com/archenet/archenet/replication"
	"github.com/archenet/archenet/transport"
)

// start makes the server's parts and the game's systems, and puts them in order.
func (s *Server[I]) start() error {
	systems, err := s.buildSystems()
	if err != nil {
		return err
	}
	// The tracer needs parts that do not exist yet, so the systems that it watches are given it afterwards.
	var traced []*explain.Traced[I]
	trace := func(system System, inSimulate bool) System {
		if !s.game.explain {
			return system
		}
		traced = append(traced, &explain.Traced[I]{System: system, InSimulate: inSimulate})
		return traced[len(traced)-1]
	}
	for i, entry := range systems {
		if !entry.Shared {
			systems[i].System = trace(entry.System, true)
		}
	}
	s.sim.Start(systems)
	if err := s.game.checkTypeCount(s.sim.World.World, onServer); err != nil {
		return err
	}
	s.makeParts()
	rounder := s.sim.World.NewRounder(s.sim.World.IDs.Networked)
	var round System = SystemFunc(func(*arche.World) { rounder.Round() })
	if s.game.explain && !rounder.IsIdle() {
		traced = append(traced, &explain.Traced[I]{System: round, IsForeseen: true})
		round = traced[len(traced)-1]
	}
	s.makeStages(round)
	if err := s.placeGameSystems(func(system System) System { return trace(system, false) }); err != nil {
		return err
	}
	// This follows the game's systems too, so that their messages leave in the same frame.
	s.attach(After(StageTicks), server.EndFrame[I]{Sessions: s.sessions})
	if s.game.explain {
		s.attachTracer(traced)
	}
	if s.game.audit {
		s.attachAudit()
	}
	return s.initializeStages()
}

// makeStages is the server's loop.
func (s *Server[I]) makeStages(round System) {
	w := s.sim.World.World
	receive := &server.Receive[I]{Sessions: s.sessions, Admit: s.admissions.Update}
	s.admissions.Match = receive
	s.stages.Stages = []*pipeline.Stage{
		newStage(StageReceive, receive),
		newStage(StageTicks, &pipeline.Loop{
			BeginTick: func() bool { return s.err == nil && s.clock.BeginTick() },
			Sequence: pipeline.Sequence{
				newStage(StageApplyInput, inputlog.NewApplySystem(s.steering)),
				newStage(StageSimulate, s.unlessIdle(SystemFunc(func(*arche.World) { s.sim.Schedule.Update() }))),
				newStage(StageCapture, pipeline.Sequence{round, replication.NewCaptureSystem(w, s.capture, s.sender)}),
				newStage(StageSend, &server.Send[I]{Sessions: s.sessions, LastID: s.capture.LastID}),
			},
		}),
	}
	hasActions := len(s.game.registry.Actions()) > 0
	if hasActions {
		s.attach(Before(StageApplyInput), SystemFunc(s.sessions.Actions.RunServerActions))
	}
	if s.sim.World.Family.IsUsed() {
		s.attach(Before(StageApplyInput), SystemFunc(s.ownership.RemoveOrphans))
	}
	s.attach(Before(StageApplyInput), SystemFunc(func(*arche.World) { s.capture.Prepare() }))
	if hasActions {
		s.attach(Before(StageApplyInput), s.unlessIdle(SystemFunc(s.sessions.Actions.BeginTick)))
		s.attach(After(StageCapture), SystemFunc(s.sessions.Actions.EndTick))
	}
	s.attach(Before(StageApplyInput), SystemFunc(s.ownership.GrantNear))
	if s.sim.World.Family.IsUsed() {
		s.attach(Before(StageApplyInput), SystemFunc(s.ownership.TendFamilies))
		s.attach(Before(StageCapture), SystemFunc(s.ownership.TendFamilies))
		s.attach(Before(StageSend), SystemFunc(s.ownership.RemoveOrphans))
	}
	s.attach(Before(StageApplyInput), SystemFunc(s.ownership.Review))
	s.attach(After(StageApplyInput), s.unlessIdle(SystemFunc(s.recorder.AfterApplyInput)))
	s.attach(After(StageCapture), s.unlessIdle(SystemFunc(s.recorder.AfterCapture)))

	hasSystemBeforeSend := slices.ContainsFunc(s.game.placed, func(p placedSystem) bool {
		return p.side == onServer && (p.Placement == After(StageCapture) || p.Placement == Before(StageSend))
	})
	recapture := &server.Recapture{
		World: s.sim.World, Capture: s.capture, Tick: s.sim.Tick,
		GameCodeRan: func() bool { return hasSystemBeforeSend || s.eventHooks.Ran },
	}
	s.attach(After(StageCapture), SystemFunc(recapture.AfterCapture))
	s.attach(After(StageCapture), s.eventHooks)
	s.attach(Before(StageSend), SystemFunc(recapture.BeforeSend))
}

func (s *Server[I]) makeParts() {
	sim, w, g, c := s.sim, s.sim.World, s.game, &s.config
	sim.Tick.Number = c.FirstTick
	s.clock = server.NewClock(sim.Tick, w.Timeline)
	s.counts.ends, s.schema = map[string]int64{}, g.sentSchema()

	s.capture = replication.NewCapture(w, s.captureDepth())
	s.sender = replication.NewSender(s.capture, time.Duration(g.snapshotInterval())*sim.Tick.Length, transport.MaxDatagram)
	s.sender.OnStream = c.SnapshotsOnStream
	s.eventHooks = &server.EventHooks{ByKind: make([][]func([]uint64, arche.Entity), len(w.Events))}
	simulation.PutResource(w.World, &replication.Captured{})

	s.sessions = server.NewSessions(server.Config{
		MaxPlayers: c.MaxPlayers, MaxLocalPlayers: c.MaxLocalPlayers,
		Budget: c.Budget, ResumeWindow: c.ResumeWindow, Seed: c.Seed, SnapshotInterval: g.snapshotInterval(),
		Messages: protocol.WithOwnMessages(g.registry.Messages()), Schema: s.schema,
		MaxMessageRate: c.MaxMessageRate, MaxMailBytes: c.MaxMailBytes, MaxMessageBytes: c.maxMessageBytes(),
	}, sim, s.clock, s.sender, g.format)
	s.sessions.Level = protocol.Level{Name: c.Level, Tick: c.FirstTick}
	s.sessions.Left, s.sessions.AdmitLocal = s.countLeaver, s.admitLocal
	s.recorder = recording.NewRecorder(sim, s.capture, s.sessions, s.journalTypes())

	s.ownership = ownership.NewTable(sim, s.capture, s.sessions, s.steering)
	s.ownership.KeepEntities, s.ownership.Interest = c.KeepEntities, &s.sender.Interest
	s.sessions.ReleaseEntities, s.sessions.Reclaim = s.ownership.Release, s.ownership.Reclaim
	ecs.Attach(sim.Commands, ownership.Authority[I]{Table: s.ownership}, c.Seed)
	simulation.PutResource(w.World, &rewind.Rewinder{
		World: w, Capture: s.capture, Tick: sim.Tick, SnapshotInterval: int64(g.snapshotInterval()),
		Limit: s.rewindTicks(), Capped: &s.counts.cappedRewinds, InputChanged: s.steering.InputChanged,
		Predicts: s.ownership.ClientPredicts, FoundPredicted: s.recorder.Predicted,
	})

	s.admissions = &admission.Queue{
		MatchSecret: s.sessions.Match, Compare: s.compareGames, Log: sim.Log.Logger,
		MaxApplicants: c.MaxApplicants, MaxJoins: admission.JoinsPerUpdate(g.tickRate),
		Hook:    admission.Hook{GivesAccounts: c.SignIn != nil, Timeout: c.AdmitTimeout, Inline: c.AdmitInline},
		Refused: func(end *EndError) { s.counts.ends[protocol.EndLabel(end)]++ },
	}
	if c.Admit != nil || c.SignIn != nil {
		s.admissions.Hook.Admit = c.admit
	}
	if c.Restore == nil && c.Load == nil {
		s.carryResources()
	}
}

// carryResources makes the entity that carries the marked resources, if there is none.
func (s *Server[I]) carryResources() {
	w := s.sim.World
	if globals := arche.All(w.IDs.Globals); w.HasResources() && len(w.Matches(&globals)) == 0 {
		s.capture.Register(w.NewEntity(w.IDs.Globals))
	}
}
