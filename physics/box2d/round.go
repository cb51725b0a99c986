package box2d

import "math"

// The steps of the state's tags. Each is a power of two, so a float32 holds its multiples exactly.
const (
	positionStep = 1.0 / 1024
	angleStep    = 1.0 / 1024
	speedStep    = 1.0 / 256
	impulseStep  = 1.0 / 256
	normalStep   = 1.0 / 64
	impactStep   = 1.0 / 16

	// halfTurn is the multiple of angleStep that is nearest to π.
	halfTurn = 3217 * angleStep
)

// roundState rounds all that the step wrote to its tags' steps and ranges. The option Rounded would do most of that after
// the tick. But later systems should read what is kept, a list of contacts is beyond that option, and an impulse that is cut to its
// range is no mistake to warn of.
func (s *stepper) roundState() {
	extent, speed, impulse := float64(s.config.Extent), float64(s.config.MaxSpeed), float64(s.config.MaxImpulse)
	for _, b := range s.bodies {
		if !b.simulated {
			continue
		}
		round(positionStep, extent, &b.pose.X, &b.pose.Y)
		round(angleStep, halfTurn, &b.pose.Angle)
		if b.velocity != nil {
			round(speedStep, speed, &b.velocity.X, &b.velocity.Y, &b.velocity.Spin)
		}
		for i := 0; b.role == Dynamic && i < b.usedPoints; i++ {
			round(impulseStep, impulse, &b.warmPoint(i).Normal, &b.warmPoint(i).Tangent)
		}
		for i := 0; b.contacts != nil && i < len(b.contacts.List); i++ {
			c := &b.contacts.List[i]
			round(normalStep, 1, &c.Normal.X, &c.Normal.Y)
			round(impactStep, speed, &c.Speed)
		}
	}
	for _, j := range s.joints {
		for i := 0; j.state != nil && i < len(j.state.Impulses); i++ {
			round(impulseStep, impulse, &j.state.Impulses[i])
		}
	}
}

// round moves each value to the nearest multiple of step within limit of zero. NaN and -0 become 0, as on the wire.
func round(step, limit float64, values ...*float32) {
	for _, value := range values {
		steps := math.RoundToEven(clamp(float64(*value), -limit, limit) / step)
		*value = float32(float64(int64(steps)) * step)
	}
}
