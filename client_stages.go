package archenet

import (
	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/internal/client"
	"github.com/archenet/archenet/internal/pipeline"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/simulation"
	"github.com/archenet/archenet/prediction"
	"github.com/archenet/archenet/replication"
	"github.com/archenet/archenet/transport"
)

// start makes the client's parts and the game's systems, and puts them in order.
func (c *Client[I]) start(dialer transport.Dialer) error {
	systems, err := c.buildSystems()
	if err != nil {
		return err
	}
	c.sim.Start(systems)
	if err := c.game.checkTypeCount(c.sim.World.World, onClient); err != nil {
		return err
	}
	c.makeParts(dialer)
	c.makeStages()
	c.level.Start(0)
	c.sim.OnNextClaim(c.Clear)
	if err := c.placeGameSystems(func(system System) System { return system }); err != nil {
		return err
	}
	if c.game.explain {
		c.attachExplainer()
	}
	if c.game.audit {
		c.attachAudit()
	}
	return c.initializeStages()
}

// makeStages is the client's loop.
func (c *Client[I]) makeStages() {
	predict, ticks := prediction.NewStages(), c.uplink.Ticks
	sampling := &client.Sampling[I]{Sampler: c.sampler, Locals: c.locals, Actions: c.actions, Ticks: ticks}
	receive := client.NewReceive(c.sim, c.connection, c.level, c.timing, c.mail, c.uplink)
	receive.ServerBuild, receive.WentBack = c.serverBuild, c.goBack
	simulate := newStage(StageSimulate, predict.Simulate)
	recordHistory := newStage(StageRecordHistory, predict.RecordHistory)
	c.stages.Stages = []*pipeline.Stage{
		newStage(StageReceive, receive),
		newStage(StageReconcile, predict.Reconcile),
		newStage(StageTicks, &pipeline.Loop{
			BeginTick: ticks.BeginTick,
			Sequence: pipeline.Sequence{
				newStage(StageSampleInput, sampling),
				simulate,
				recordHistory,
			},
		}),
		newStage(StageSend, c.uplink),
		newStage(StageUpdateViews, c.views),
	}
	c.level.Prediction.Resimulate = pipeline.Sequence{simulate, recordHistory}

	c.attach(After(StageReceive), c.lag)
	c.attach(After(StageReconcile), c.hooks.reconcile)
	c.attach(Before(StageTicks), ticks)
	c.attach(After(StageTicks), SystemFunc(sampling.AfterTicks))
	c.attach(After(StageSampleInput), SystemFunc(func(*arche.World) { c.level.Prediction.Inputs.Steer(ecs.NetTick(c.sim.Tick)) }))
	if len(c.game.registry.Actions()) > 0 {
		c.attach(Before(StageSimulate), SystemFunc(c.actions.BeginTick))
		c.attach(After(StageSimulate), SystemFunc(c.actions.EndTick))
	}
	c.attach(After(StageUpdateViews), SystemFunc(c.updateState))
}

func (c *Client[I]) makeParts(dialer transport.Dialer) {
	sim, w, g, config := c.sim, c.sim.World, c.game, &c.config
	inputDepth := config.inputDepth(g.tickRate)
	c.connection = &client.Connection{
		Dialer: dialer, NoResume: config.NoResume, Log: sim.Log,
		Hello: protocol.Hello{
			Name: config.Name, Token: config.Token, Spectator: config.Spectator, Room: config.Room, Schema: g.sentSchema(),
			ResumeToken: parseResumeToken(config.ResumeToken, sim.Log.Logger),
		},
	}
	c.timing = client.NewTiming(g.tickRate, g.snapshotInterval(), config.InputDelay, config.MaxInputDelay)
	c.sampler = inputlog.NewSampler(g.format, w, inputDepth+config.MaxInputDelay+1)
	simulation.PutResource(w.World, c.sampler)
	inputs := client.NewInputs(w, c.sampler, c.steering, c.connection, c.timing, config.MaxGuess)

	changes := client.NewChanges(w)
	roster := replication.NewRoster(w)
	roster.Appear = func(e arche.Entity) { sim.CallWhileAlive(c.hooks.appear, e) }
	roster.Disappear = func(e arche.Entity) {
		changes.Retire(e)
		sim.CallWhileAlive(c.hooks.disappear, e)
	}
	c.level = &client.Level{
		Cleared: inputs.Detach, Hear: c.hooks.hear, MaxStateBytes: config.MaxStateBytes,
		Prediction: prediction.Config{
			World: w, Roster: roster, Schedule: sim.Schedule, Commands: sim.Commands, Inputs: inputs, Blends: sim.Blends,
			Depth: config.historyDepth(g.tickRate), InputDepth: inputDepth,
		},
	}
	c.hooks.events = make([][]func([]uint64, Heard), len(w.Events))
	c.hooks.reconcile = &client.ReconcileHooks{Sim: sim, Level: c.level}

	ticks := &client.Ticks{Sim: sim, Level: c.level, Timing: c.timing, Connection: c.connection, MaxPerFrame: int64(config.MaxTicksPerFrame)}
	c.uplink = client.NewUplink(c.sampler, c.connection, ticks)
	c.lag = &client.Lag[I]{Uplink: c.uplink, HasFixedHistory: config.HistoryDepth != 0, MaxInputDelay: config.MaxInputDelay}
	c.mail = client.NewMail(protocol.WithOwnMessages(g.registry.Messages()), w, c.connection, c.level, config.MaxMailBytes, config.maxReceivedBytes(), config.maxMessageBytes())
	c.actions = client.NewActions(sim, c.connection, c.level, c.timing, c.mail)
	c.uplink.Actions, inputs.Actions, c.level.Prediction.Actions = c.actions, c.actions, c.actions.Progress
	c.level.Prediction.ActionsFit = c.actions.FitBetween
	c.locals = client.NewLocals(g.format, c.mail)
	c.locals.Admitted = inputs.Restored
	c.uplink.Locals, inputs.Locals, c.level.Prediction.OldestLocalPress = c.locals, c.locals, c.locals.OldestPress
	c.views = &client.Views{
		Sim: sim, Connection: c.connection, Level: c.level, Timing: c.timing, Mail: c.mail, Actions: c.actions, Changes: changes,
		MaxExtrapolation: config.MaxExtrapolation,
	}
}
