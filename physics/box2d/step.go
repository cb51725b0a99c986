package box2d

import (
	b2 "github.com/ByteArena/box2d"
	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
)

// stepper is the shared system that moves the bodies. It keeps the engine's bodies, shapes and contacts between ticks, but
// checks each against the components before it uses it. So a rollback needs no rebuilding, and costs it nothing more.
type stepper struct {
	config   Config
	world    *ecs.World
	tick     *archenet.Tick
	commands *archenet.Commands
	stats    *Stats
	ids      componentIDs

	// step counts the calls of Update. What is kept notes the last step that used it.
	step uint64
	// bodies and joints are those that take part in this step, in the same order on every side.
	bodies []*body
	joints []*joint

	bodyLoader
	jointLoader
	pairFinder
	islandSolver
	sweeper
	faultReporter
}

type componentIDs struct {
	body, pose, velocity, contacts, warmStart, moreWarmStart, sleep, joint, jointState ecs.ID
	simulated, networked, key                                                          ecs.ID
}

// SystemName is what the audit and the explanations call the step.
func (*stepper) SystemName() string { return "box2d" }

func (s *stepper) Initialize(w *ecs.World) {
	s.world, s.tick, s.commands = w, ecs.GetResource[archenet.Tick](w), ecs.GetResource[archenet.Commands](w)
	statsID := ecs.ResourceID[Stats](w)
	if !w.Resources().Has(statsID) {
		w.Resources().Add(statsID, &Stats{})
	}
	s.stats = ecs.GetResource[Stats](w)
	s.ids = componentIDs{
		body: ecs.ComponentID[Body](w), pose: ecs.ComponentID[Pose](w), velocity: ecs.ComponentID[Velocity](w),
		contacts: ecs.ComponentID[Contacts](w), sleep: ecs.ComponentID[sleepState](w),
		warmStart: ecs.ComponentID[warmStart](w), moreWarmStart: ecs.ComponentID[moreWarmStart](w),
		joint: ecs.ComponentID[Joint](w), jointState: ecs.ComponentID[jointState](w),
		simulated: ecs.ComponentID[archenet.Simulated](w), networked: ecs.ComponentID[archenet.Networked](w),
		key: ecs.ComponentID[archenet.Key](w),
	}
	s.hasBody, s.hasJoint = ecs.All(s.ids.body), ecs.All(s.ids.joint)
}

func (s *stepper) Update(w *ecs.World) {
	s.step++
	bodies, joints := s.orderedBodies.Entities(w, &s.hasBody), s.orderedJoints.Entities(w, &s.hasJoint)
	// Adding a component moves others, so it comes before any pointer is taken.
	s.addMissingState(bodies, joints)
	s.loadBodies(bodies)
	s.loadJoints(joints)

	s.findContacts()
	s.listContacts()
	s.solveIslands()
	s.sweepFastBodies()

	s.storeBodies()
	s.storeContacts()
	s.storeJoints()
	s.roundState()
	s.forgetMendedFaults()
}

func (*stepper) Finalize(*ecs.World) {}

// addMissingState gives new bodies and joints the components that only the step writes.
func (s *stepper) addMissingState(bodies, joints []ecs.Entity) {
	w, ids := s.world, &s.ids
	state := ecs.All(ids.contacts, ids.warmStart, ids.moreWarmStart, ids.sleep)
	for _, e := range bodies {
		has := w.Mask(e)
		if has.Get(ids.simulated) && !has.Contains(&state) && (*Body)(w.GetUnchecked(e, ids.body)).Kind == Dynamic {
			addIfMissing[Contacts](w, e)
			addIfMissing[warmStart](w, e)
			addIfMissing[moreWarmStart](w, e)
			addIfMissing[sleepState](w, e)
		}
	}
	for _, e := range joints {
		if w.HasUnchecked(e, ids.simulated) && !w.HasUnchecked(e, ids.jointState) {
			archenet.Set(w, e, jointState{})
		}
	}
}

func addIfMissing[T any](w *ecs.World, e ecs.Entity) {
	if archenet.Get[T](w, e) == nil {
		archenet.Set(w, e, *new(T))
	}
}

// timeStep describes a share of this tick to the engine. Every tick is as long as the last, so impulses need no scaling.
func (s *stepper) timeStep(share float64) b2.B2TimeStep {
	seconds := share * s.tick.Length.Seconds()
	return b2.B2TimeStep{
		Dt: seconds, Inv_dt: 1 / seconds, DtRatio: 1, WarmStarting: true,
		VelocityIterations: s.config.VelocityIterations, PositionIterations: s.config.PositionIterations,
	}
}
