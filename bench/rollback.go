package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/prediction"
	"github.com/archenet/archenet/replication"
)

// ticksAhead is how many ticks the prediction is ahead of the server.
const ticksAhead = 8

// runRollback measures a client that predicts every entity. Keys without a suffix are for -entities;
// those that end in _100 and _1 are for that many.
func runRollback(o options) (result report, err error) {
	verified := true
	for _, entities := range slices.Compact([]int{o.entities, min(100, o.entities), 1}) {
		figures, isRight, err := measureRollback(o, entities)
		if err != nil {
			return nil, err
		}
		for _, f := range figures {
			if entities != o.entities {
				f.key = fmt.Sprint(f.key, "_", entities)
			}
			result = append(result, f)
		}
		verified, o.cpuProfile, o.heapProfile = verified && isRight, "", ""
	}
	return append(result, figure{"verified", verified}), nil
}

// rollbackRig is a server and a client that predicts all of its entities, joined by real snapshots.
type rollbackRig struct {
	server    *scenarioServer
	client    *scenarioClient
	predictor *prediction.Predictor
	tick      *ecs.Tick
	ticks     int
	// restored is when the last rollback had its state back.
	restored time.Time
	// steps counts the runs of the client's system, which does nothing while paused is set.
	steps  int
	paused bool

	serverMotion, clientMotion straightMotion
}

// straightMotion is the shared system: everything flies straight, and bounces.
type straightMotion struct {
	world                      *arche.World
	filter                     arche.Mask
	position, velocity, health arche.ID
}

func newStraightMotion(w *arche.World) straightMotion {
	c := straightMotion{world: w, position: arche.ComponentID[Position](w), velocity: arche.ComponentID[Velocity](w), health: arche.ComponentID[Health](w)}
	c.filter = arche.All(c.position, c.velocity, c.health, arche.ComponentID[ecs.Simulated](w))
	return c
}

func (c *straightMotion) step() {
	for query := c.world.Query(&c.filter); query.Next(); {
		advance((*Position)(query.Get(c.position)), (*Velocity)(query.Get(c.velocity)), 1.0/60, fullExtent)
	}
}

type body struct {
	Position
	Velocity
	Health
}

// copyOut and copyIn are the hand-written queries that recording and restoring are compared with.
func (c *straightMotion) copyOut(bodies []body) {
	i := 0
	for query := c.world.Query(&c.filter); query.Next(); i++ {
		bodies[i] = body{*(*Position)(query.Get(c.position)), *(*Velocity)(query.Get(c.velocity)), *(*Health)(query.Get(c.health))}
	}
}

func (c *straightMotion) copyIn(bodies []body) {
	i := 0
	for query := c.world.Query(&c.filter); query.Next(); i++ {
		b := &bodies[i]
		*(*Position)(query.Get(c.position)), *(*Velocity)(query.Get(c.velocity)), *(*Health)(query.Get(c.health)) = b.Position, b.Velocity, b.Health
	}
}

// These methods let a rollbackRig serve as its client's only system, and as an input log with no inputs.
func (rig *rollbackRig) Initialize(*arche.World)               {}
func (rig *rollbackRig) Finalize(*arche.World)                 {}
func (rig *rollbackRig) Steer(int64)                           {}
func (rig *rollbackRig) Rewind()                               {}
func (rig *rollbackRig) Hold()                                 {}
func (rig *rollbackRig) Progress() (simulated, settled uint32) { return 0, 0 }
func (rig *rollbackRig) Restored()                             { rig.restored = time.Now() }

func (rig *rollbackRig) Update(*arche.World) {
	if !rig.paused {
		rig.steps++
		rig.clientMotion.step()
	}
}

func newRollbackRig(o options, entities int) (*rollbackRig, error) {
	o.entities, o.clients, o.moving, o.hints = entities, 1, 1, true
	s := scenario{options: o, tickRate: 60, extent: fullExtent, leastLag: 1, lags: 1, timedLag: 1}
	rig := &rollbackRig{tick: &ecs.Tick{Length: time.Second / 60, Delta: 1.0 / 60}}
	var err error
	rig.server, err = s.newServer()
	if err != nil {
		return nil, err
	}
	rig.client, err = s.newClient(0)
	if err != nil {
		return nil, err
	}
	for _, e := range rig.server.flock.entities {
		ecs.Set(rig.server.world, e, ecs.Owner{Player: 1})
	}
	w := rig.client.world
	arche.AddResource(w.World, rig.tick)
	commands := ecs.NewCommands(w.Directory, rig.client.registry)
	rig.serverMotion, rig.clientMotion = newStraightMotion(rig.server.world), newStraightMotion(w.World)
	rig.predictor = prediction.NewPredictor(prediction.Config{
		World: w, Mirror: rig.client.mirror, Roster: rig.client.roster, Commands: commands, Inputs: rig, Depth: 60, InputDepth: 120,
		Schedule: ecs.NewSchedule(commands, []ecs.Scheduled{{System: rig, Shared: true}}),
	})
	return rig, nil
}

// serve runs a tick of the server's, which may shove every entity, and has the client decode its snapshot.
func (rig *rollbackRig) serve(shove bool) (*replication.Snapshot, error) {
	s := rig.server
	rig.ticks++
	s.emptyOutboxes()
	rig.serverMotion.step()
	for i := 0; shove && i < len(s.flock.entities); i++ {
		_, velocity, _ := s.flock.bodies.Get(s.flock.entities[i])
		*velocity = Velocity{-velocity.Y, velocity.X}
	}
	s.record(rig.ticks)
	s.sender.Send(s.timeOf(rig.ticks))
	snapshot, err := rig.client.receive(rig.ticks, &s.outboxes[0])
	if err == nil && snapshot == nil {
		err = errors.New("a snapshot did not reach the client")
	}
	return snapshot, errors.Join(err, s.takeAck(0, rig.client.ack(rig.ticks), s.timeOf(rig.ticks)))
}

// phase is the measurements of some ticks that all agree, or all disagree.
type phase struct {
	reconcile, restore timings
	steps              int
	allocs             uint64
}

// play runs ticks of both sides. Only the reconciling is counted.
func (rig *rollbackRig) play(ticks int, shove bool) (p phase, err error) {
	for range ticks {
		snapshot, err := rig.serve(shove)
		if err != nil {
			return p, err
		}
		for rig.predictor.Started() && rig.tick.Number < snapshot.Tick+ticksAhead {
			rig.predictor.Step()
		}
		steps, allocs, start := rig.steps, allocations(), time.Now()
		rig.predictor.Reconcile(snapshot)
		took := time.Since(start)
		p.allocs, p.steps = p.allocs+allocations()-allocs, p.steps+rig.steps-steps
		p.reconcile, p.restore = append(p.reconcile, took), append(p.restore, rig.restored.Sub(start))
	}
	return p, nil
}

func measureRollback(o options, entities int) (figures report, verified bool, err error) {
	rig, err := newRollbackRig(o, entities)
	if err != nil {
		return nil, false, err
	}
	if _, err := rig.play(warmUp, true); err != nil {
		return nil, false, err
	}
	var agreeing, shoved phase
	var record, copyOut, copyIn timings
	onServer, onClient := make([]body, entities), make([]body, entities)
	err = o.profile(func() (err error) {
		agreeing, err = rig.play(o.ticks, false)
		if err != nil {
			return err
		}
		shoved, err = rig.play(o.ticks, true)
		if err != nil {
			return err
		}
		// With no more shoves, the server arrives exactly where the client is.
		for range ticksAhead {
			rig.serverMotion.step()
		}
		rig.serverMotion.copyOut(onServer)
		rig.paused = true
		for range o.ticks {
			start := time.Now()
			rig.predictor.Step()
			record.since(start)
			start = time.Now()
			rig.clientMotion.copyOut(onClient)
			copyOut.since(start)
			start = time.Now()
			rig.clientMotion.copyIn(onClient)
			copyIn.since(start)
		}
		return nil
	})
	if err != nil {
		return nil, false, err
	}
	return report{
		{"agree_steps", agreeing.steps}, {"agree_allocs", agreeing.allocs}, {"agree_us", agreeing.reconcile.medianMicroseconds()},
		{"record_us", record.medianMicroseconds()}, {"record_ratio", record.medianMicroseconds() / copyOut.medianMicroseconds()},
		{"restore_us", shoved.restore.medianMicroseconds()}, {"restore_ratio", shoved.restore.medianMicroseconds() / copyIn.medianMicroseconds()},
		{"resimulate_us", shoved.reconcile.medianMicroseconds()}, {"resimulate_allocs", shoved.allocs},
	}, slices.Equal(onServer, onClient) && shoved.steps == ticksAhead*o.ticks, nil
}
