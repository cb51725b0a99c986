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

// lead is how many ticks the prediction is ahead of the server.
const lead = 8

// runRollback measures a client that predicts every entity. The plain keys are for the largest count.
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

// duel is a server and a client that predicts all of its entities, joined by real snapshots.
type duel struct {
	server    *sceneServer
	client    *sceneClient
	predictor *prediction.Predictor
	tick      *ecs.Tick
	ticks     int
	// restored is when the last rollback had its state back.
	restored time.Time
	// steps counts the runs of the client's system, which a paused duel skips.
	steps  int
	paused bool

	ours, theirs coasting
}

// coasting is the shared system: everything flies straight, and bounces.
type coasting struct {
	world                      *arche.World
	filter                     arche.Mask
	position, velocity, health arche.ID
}

func newCoasting(w *arche.World) coasting {
	c := coasting{world: w, position: arche.ComponentID[Position](w), velocity: arche.ComponentID[Velocity](w), health: arche.ComponentID[Health](w)}
	c.filter = arche.All(c.position, c.velocity, c.health, arche.ComponentID[ecs.Simulated](w))
	return c
}

func (c *coasting) step() {
	for query := c.world.Query(&c.filter); query.Next(); {
		advance((*Position)(query.Get(c.position)), (*Velocity)(query.Get(c.velocity)), 1.0/60, fullExtent)
	}
}

type body struct {
	Position
	Velocity
	Health
}

// copyOut and copyIn are the hand-written queries that recording and restoring are held against.
func (c *coasting) copyOut(bodies []body) {
	i := 0
	for query := c.world.Query(&c.filter); query.Next(); i++ {
		bodies[i] = body{*(*Position)(query.Get(c.position)), *(*Velocity)(query.Get(c.velocity)), *(*Health)(query.Get(c.health))}
	}
}

func (c *coasting) copyIn(bodies []body) {
	i := 0
	for query := c.world.Query(&c.filter); query.Next(); i++ {
		b := &bodies[i]
		*(*Position)(query.Get(c.position)), *(*Velocity)(query.Get(c.velocity)), *(*Health)(query.Get(c.health)) = b.Position, b.Velocity, b.Health
	}
}

// A duel is its client's one system, and its empty input log.
func (d *duel) Initialize(*arche.World)               {}
func (d *duel) Finalize(*arche.World)                 {}
func (d *duel) Steer(int64)                           {}
func (d *duel) Rewind()                               {}
func (d *duel) Hold()                                 {}
func (d *duel) Progress() (simulated, settled uint32) { return 0, 0 }
func (d *duel) Restored()                             { d.restored = time.Now() }

func (d *duel) Update(*arche.World) {
	if !d.paused {
		d.steps++
		d.theirs.step()
	}
}

func newDuel(o options, entities int) (*duel, error) {
	o.entities, o.clients, o.moving, o.hints = entities, 1, 1, true
	s := scene{options: o, tickRate: 60, extent: fullExtent, leastLag: 1, lags: 1, timedLag: 1}
	d := &duel{tick: &ecs.Tick{Length: time.Second / 60, Delta: 1.0 / 60}}
	var err error
	if d.server, err = s.newServer(); err != nil {
		return nil, err
	}
	if d.client, err = s.newClient(0); err != nil {
		return nil, err
	}
	for _, e := range d.server.flock.entities {
		ecs.Set(d.server.world, e, ecs.Owner{Player: 1})
	}
	w := d.client.world
	arche.AddResource(w.World, d.tick)
	commands := ecs.NewCommands(w.Directory, d.client.registry)
	d.ours, d.theirs = newCoasting(d.server.world), newCoasting(w.World)
	d.predictor = prediction.NewPredictor(prediction.Config{
		World: w, Mirror: d.client.mirror, Roster: d.client.roster, Commands: commands, Inputs: d, Depth: 60, InputDepth: 120,
		Schedule: ecs.NewSchedule(commands, []ecs.Scheduled{{System: d, Shared: true}}),
	})
	return d, nil
}

// serve runs a tick of the server's, which may shove every entity, and has the client decode its snapshot.
func (d *duel) serve(shove bool) (*replication.Snapshot, error) {
	s := d.server
	d.ticks++
	s.emptyOutboxes()
	d.ours.step()
	for i := 0; shove && i < len(s.flock.entities); i++ {
		_, velocity, _ := s.flock.bodies.Get(s.flock.entities[i])
		*velocity = Velocity{-velocity.Y, velocity.X}
	}
	s.record(d.ticks)
	s.sender.Send(s.timeOf(d.ticks))
	snapshot, err := d.client.receive(d.ticks, &s.outboxes[0])
	if err == nil && snapshot == nil {
		err = errors.New("a snapshot did not reach the client")
	}
	return snapshot, errors.Join(err, s.takeAck(0, d.client.ack(d.ticks), s.timeOf(d.ticks)))
}

// phase is the measurements of some ticks that all agree, or all disagree.
type phase struct {
	reconcile, restore timings
	steps              int
	allocs             uint64
}

// play runs ticks of both sides. Only the reconciling is counted.
func (d *duel) play(ticks int, shove bool) (p phase, err error) {
	for range ticks {
		snapshot, err := d.serve(shove)
		if err != nil {
			return p, err
		}
		for d.predictor.Started() && d.tick.Number < snapshot.Tick+lead {
			d.predictor.Step()
		}
		steps, allocs, start := d.steps, allocations(), time.Now()
		d.predictor.Reconcile(snapshot)
		took := time.Since(start)
		p.allocs, p.steps = p.allocs+allocations()-allocs, p.steps+d.steps-steps
		p.reconcile, p.restore = append(p.reconcile, took), append(p.restore, d.restored.Sub(start))
	}
	return p, nil
}

func measureRollback(o options, entities int) (figures report, verified bool, err error) {
	d, err := newDuel(o, entities)
	if err != nil {
		return nil, false, err
	}
	if _, err := d.play(warmUp, true); err != nil {
		return nil, false, err
	}
	var agreeing, shoved phase
	var record, copyOut, copyIn timings
	ours, theirs := make([]body, entities), make([]body, entities)
	err = o.profile(func() (err error) {
		if agreeing, err = d.play(o.ticks, false); err != nil {
			return err
		}
		if shoved, err = d.play(o.ticks, true); err != nil {
			return err
		}
		// With no more shoves, the server arrives exactly where the client is.
		for range lead {
			d.ours.step()
		}
		d.ours.copyOut(ours)
		d.paused = true
		for range o.ticks {
			start := time.Now()
			d.predictor.Step()
			record.since(start)
			start = time.Now()
			d.theirs.copyOut(theirs)
			copyOut.since(start)
			start = time.Now()
			d.theirs.copyIn(theirs)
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
	}, slices.Equal(ours, theirs) && shoved.steps == lead*o.ticks, nil
}
