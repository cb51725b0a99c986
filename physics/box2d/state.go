package box2d

import (
	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
)

// warmStart holds the impulses of a body's first points of contact, from which the solver starts on the next tick. Of two
// dynamic bodies, the later in order holds them.
type warmStart struct{ Points [2]warmPoint }

// moreWarmStart holds the further points. Most bodies have none, and a component that has not changed costs a snapshot one bit.
type moreWarmStart struct{ Points [6]warmPoint }

const warmPoints = len(warmStart{}.Points) + len(moreWarmStart{}.Points)

// warmPoint is one point of contact. An unused one is zero.
type warmPoint struct {
	// Key is made by pointKey.
	Key             uint32 `net:"min=0,max=67108863"`
	Normal, Tangent float32
}

// jointState is what a joint carries from one tick to the next.
type jointState struct {
	// Impulses has the constraint's three, and then the motor's.
	Impulses [4]float32
	// Limit is the engine's limit state.
	Limit uint8 `net:"min=0,max=4"`
}

// sleepState says whether a dynamic body sleeps, or how near it is to that.
type sleepState struct {
	StillTicks uint16
	// Surroundings is zero while the body is awake. Otherwise it is a digest of the body, its joints and all that it touches, as
	// they were when it fell asleep. The body wakes when they no longer match, so nothing has to remember to wake it.
	Surroundings uint32
}

// Asleep reports whether e is a dynamic body that has come to rest. A client only knows that of the bodies that it predicts.
// A body wakes in the next step after any change to it, to its joints or to what it touches.
func Asleep(w *ecs.World, e ecs.Entity) bool {
	state := archenet.Get[sleepState](w, e)
	return state != nil && state.Surroundings != 0
}
