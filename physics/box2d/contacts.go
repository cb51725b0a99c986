package box2d

import "github.com/mlange-42/arche/ecs"

// Contacts is the component that lists what touched a body in the last step. It rolls back, so any shared system may read
// it and emit events from it. Only the step writes it, and a client has it only for the bodies that it predicts.
//
// Every simulated dynamic body is given one. Add one to a networked static or kinematic body to have it filled too.
type Contacts struct {
	// List is in the same order on every side. The next step overwrites its memory.
	List []Contact `net:"maxlen=2048"`
}

// maxListed is the most contacts that a list holds, beside as many that have just ended.
const maxListed = 1024

// Phase says how long a [Contact] has lasted.
type Phase uint8

const (
	// Began is the phase of a contact's first tick.
	Began Phase = iota
	// Lasting is the phase of the rest, asleep or awake.
	Lasting
	// Ended is the phase of the one tick after it.
	Ended
)

// Contact is one of a body's shapes touching a shape of another body.
type Contact struct {
	// Other is zero in a contact that ended because the other entity was removed.
	Other ecs.Entity
	// Shape and OtherShape are indexes into the two bodies' Shapes.
	Shape, OtherShape uint8 `net:"min=0,max=63"`
	Phase             Phase `net:"min=0,max=2"`
	// Sensor is whether either shape is one.
	Sensor bool
	// Normal points from this body to the other, and Speed is how fast they approached along it. Both are as they were when
	// the contact began.
	Normal Vec
	Speed  float32
}

// indexOfContact returns the place in the list of a contact that has not ended, or -1.
func indexOfContact(list []Contact, other ecs.Entity, shape, otherShape uint8) int {
	for i := range list {
		if c := &list[i]; c.Other == other && c.Shape == shape && c.OtherShape == otherShape && c.Phase != Ended {
			return i
		}
	}
	return -1
}
