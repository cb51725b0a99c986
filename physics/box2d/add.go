package box2d

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
)

// Config describes a game's physics. The server and every client must use the same one, apart from OnError, or the client is refused.
type Config struct {
	// Gravity is in metres a second squared. Default: none, as for a view from above.
	Gravity Vec
	// Extent is how far a networked body may be from the origin on each axis, from 1 to 16,384. Default: 512.
	Extent int
	// MaxSpeed bounds each field of a [Velocity], from 1 to 16,384. Default: 120.
	MaxSpeed int
	// MaxImpulse bounds the impulses that are kept for a warm start, from 1 to 16,384. A contact that carries m kilograms
	// needs m × gravity / tick rate. Default: 120.
	MaxImpulse int
	// VelocityIterations and PositionIterations are the solver's passes in a step, at most 100. Defaults: 8 and 3.
	VelocityIterations, PositionIterations int
	// OnError is told of a body or a joint that is left out of the step, once for as long as the cause lasts. It runs inside
	// the step, never in a resimulation, and must not change the world. Default: log the error with [slog.Default].
	OnError func(e ecs.Entity, err error)
}

// Stats is the resource that counts what did not fit in a body's state. Resimulated ticks are not counted.
type Stats struct {
	// LostWarmStarts counts, on each tick, the points of contact beyond the 8 whose impulses a body keeps.
	LostWarmStarts int64
	// UnlistedContacts counts, on each tick, the contacts beyond the 1,024 that a body's [Contacts] lists.
	UnlistedContacts int64
}

// Add marks this package's components in the game, and adds the step as a shared system. Shared systems that were added
// earlier run before the step, and later ones after it. If the config has a mistake, Add changes nothing.
func Add[I any](game *archenet.Game[I], config Config) error {
	config = config.withDefaults()
	if err := config.check(); err != nil {
		return err
	}
	markComponents(game, config)
	// No such message is sent. Its name puts the rest of the config among the facts that the two sides compare.
	archenet.Message[settings](game, archenet.Named(fmt.Sprintf("box2d.Config(Gravity=%v,%v VelocityIterations=%d PositionIterations=%d)",
		config.Gravity.X, config.Gravity.Y, config.VelocityIterations, config.PositionIterations)))
	archenet.Local[Stats](game)
	game.Simulate(func() archenet.System { return &stepper{config: config} })
	return nil
}

type settings struct{}

func (c Config) withDefaults() Config {
	// A speed or an impulse under 128 fits in 16 bits, which makes each change of one a bit shorter.
	c.Extent, c.MaxSpeed, c.MaxImpulse = cmp.Or(c.Extent, 512), cmp.Or(c.MaxSpeed, 120), cmp.Or(c.MaxImpulse, 120)
	c.VelocityIterations, c.PositionIterations = cmp.Or(c.VelocityIterations, 8), cmp.Or(c.PositionIterations, 3)
	if c.OnError == nil {
		c.OnError = func(_ ecs.Entity, err error) { slog.Error(err.Error()) }
	}
	return c
}

func (c Config) check() error {
	// A float32 holds every multiple of positionStep up to this.
	const widestRange = 16384
	checkRange := func(name string, value, most int) error {
		if value < 1 || value > most {
			return fmt.Errorf("box2d: Config.%s is %d: give 1 to %d, or zero for the default", name, value, most)
		}
		return nil
	}
	var gravity error
	if !bounded(c.Gravity.X, c.Gravity.Y) {
		gravity = fmt.Errorf("box2d: Config.Gravity %s", notBounded)
	}
	return errors.Join(gravity,
		checkRange("Extent", c.Extent, widestRange),
		checkRange("MaxSpeed", c.MaxSpeed, widestRange),
		checkRange("MaxImpulse", c.MaxImpulse, widestRange),
		checkRange("VelocityIterations", c.VelocityIterations, 100),
		checkRange("PositionIterations", c.PositionIterations, 100),
	)
}

// markComponents gives each type a name with this package's in it, so that a game may have a Velocity of its own.
func markComponents[I any](game *archenet.Game[I], c Config) {
	type tags = map[string]string
	quantised := func(limit int, step float64) string { return fmt.Sprintf("min=%d,max=%d,step=%v", -limit, limit, step) }
	position, speed, impulse := quantised(c.Extent, positionStep), quantised(c.MaxSpeed, speedStep), quantised(c.MaxImpulse, impulseStep)
	private, rounded := archenet.PredictorsOnly(), archenet.Rounded()

	archenet.Reconcile[Body](game, archenet.Named("box2d.Body"))
	archenet.Reconcile[Joint](game, archenet.Named("box2d.Joint"))
	archenet.Reconcile[Pose](game, archenet.Named("box2d.Pose"), rounded, archenet.Interpolate(), archenet.Smooth(), archenet.Tags(tags{
		"X":     position + ",rate=box2d.Velocity.X",
		"Y":     position + ",rate=box2d.Velocity.Y",
		"Angle": fmt.Sprintf("angle,step=%v,rate=box2d.Velocity.Spin", angleStep),
	}))
	archenet.Reconcile[Velocity](game, archenet.Named("box2d.Velocity"), rounded, archenet.Interpolate(), archenet.Tags(tags{"": speed}))
	archenet.Reconcile[Contacts](game, archenet.Named("box2d.Contacts"), private, archenet.Tags(tags{
		"List.Normal": quantised(1, normalStep),
		"List.Speed":  fmt.Sprintf("min=0,max=%d,step=%v", c.MaxSpeed, impactStep),
	}))
	points := archenet.Tags(tags{"Points.Normal": impulse, "Points.Tangent": impulse})
	archenet.Reconcile[warmStart](game, archenet.Named("box2d.warmStart"), private, rounded, points)
	archenet.Reconcile[moreWarmStart](game, archenet.Named("box2d.moreWarmStart"), private, rounded, points)
	archenet.Reconcile[jointState](game, archenet.Named("box2d.jointState"), private, rounded, archenet.Tags(tags{"Impulses": impulse}))
	archenet.Reconcile[sleepState](game, archenet.Named("box2d.sleepState"), private, archenet.Tags(tags{
		"StillTicks": fmt.Sprintf("min=0,max=%d", ticksToSleep(game.TickLength())),
	}))
}

// ticksToSleep is how long an island must be still before it sleeps: half a second.
func ticksToSleep(tickLength time.Duration) uint16 { return uint16(max(1, time.Second/2/tickLength)) }
