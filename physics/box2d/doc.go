// Package box2d is rigid-body physics that is predicted and rolled back, on github.com/ByteArena/box2d.
// Units are metres, kilograms, seconds and radians.
//
//   - To put physics in a game, call [Add].
//   - To make a body, give an entity a [Body], a [Pose] and, unless it is static, a [Velocity].
//   - For shapes, see [Circle], [Box], [Polygon], [Chain] and [Loop].
//   - To connect two bodies, see [Joint].
//   - To move a body, write its [Velocity], or see [Push], [Kick] and [Twist].
//   - To learn what touches a body, read its [Contacts].
//   - To cast a ray or test a shape, now or as a player saw the world, see [Query].
//
// A step depends on the components alone, so the same state gives the same next tick whatever came before. The engine
// collides shapes, solves islands and finds times of impact. This package pairs shapes, forms islands and decides what
// sleeps, because the engine's B2World does those in ways that depend on its past.
package box2d
