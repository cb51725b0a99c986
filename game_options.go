package archenet

import (
	"reflect"
	"time"
	"unsafe"

	"github.com/archenet/archenet/internal/mark"
)

// Option says more about a marked type.
type Option func(*mark.Options)

func resolve(base mark.Options, options []Option) mark.Options {
	for _, option := range options {
		option(&base)
	}
	return base
}

// Interpolate gives the component a [View] that moves smoothly: between snapshots where it is watched,
// and between ticks where it is predicted.
func Interpolate() Option { return func(o *mark.Options) { o.Interpolate = true } }

// InterpolateWith is [Interpolate] with your own function. t runs from 0 to 1, and a little beyond when extrapolating.
func InterpolateWith[T any](mix func(a, b T, t float32) T) Option {
	return func(o *mark.Options) {
		o.Interpolate, o.MixType = true, reflect.TypeFor[T]()
		if mix != nil {
			o.Mix = func(dst, a, b unsafe.Pointer, t float32) { *(*T)(dst) = mix(*(*T)(a), *(*T)(b), t) }
		}
	}
}

// Smooth gives the component a [View] that hides a rollback's correction, as an offset with a half-life of 80 ms.
func Smooth() Option { return SmoothOver(80 * time.Millisecond) }

// SmoothOver is [Smooth] with another half-life.
func SmoothOver(halfLife time.Duration) Option {
	return func(o *mark.Options) { o.Smooth, o.HalfLife = true, halfLife }
}

// SnapBeyond makes [Smooth] show at once a correction longer than distance, measured over the component's floats.
func SnapBeyond(distance float64) Option { return func(o *mark.Options) { o.SnapBeyond = distance } }

// OwnerOnly sends the component to the entity's owner alone. Nobody else can be granted its prediction.
func OwnerOnly() Option { return func(o *mark.Options) { o.Audience = mark.OwnerOnly } }

// PredictorsOnly is [OwnerOnly], but also allows the component to whoever is granted the entity's prediction.
func PredictorsOnly() Option { return func(o *mark.Options) { o.Audience = mark.Predictors } }

// Parent marks a relation as that of a child to its parent. The child is in sight when its parent is, is predicted by whoever
// predicts that, and is removed with it. No client ever has the child without the parent.
func Parent() Option { return func(o *mark.Options) { o.IsParent = true } }

// Blended marks a reconciled component as part of an entity that [Blend] corrects.
func Blended() Option { return func(o *mark.Options) { o.Blended = true } }

// Rounded has both sides round a reconciled type to its tags' steps and ranges after each tick. Those who predict it are then sent
// the small, quantised form, and still have it exactly. Slices, maps and arrays of over 64 values are left as they are.
func Rounded() Option { return func(o *mark.Options) { o.Rounded = true } }

// Tolerance sets how far each float may be from the server's before it counts as a misprediction.
// Default: the field's tolerance tag, or half its step, or about 0.0001.
func Tolerance(tolerance float64) Option { return func(o *mark.Options) { o.Tolerance = &tolerance } }

// Tags gives net tags by field path, for a type that you do not own. The key "" is the whole type.
func Tags(tags map[string]string) Option { return func(o *mark.Options) { o.Tags = tags } }

// Named sets the name that both sides know the type by. Default: its Go name, without the package.
func Named(name string) Option { return func(o *mark.Options) { o.Name = name } }

// Formerly gives the names that the type had in earlier builds, so that what they stored of it is found. A field has the tag was.
func Formerly(names ...string) Option { return func(o *mark.Options) { o.FormerNames = names } }

// Default gives the values of the fields that an earlier build has not stored, and that of a resource which it lacked.
// Default: zero.
func Default[T any](value T) Option { return func(o *mark.Options) { o.Default = &value } }

// Unreliable sends a message once, in one datagram. It may be lost or overtaken.
func Unreliable() Option { return func(o *mark.Options) { o.Unreliable = true } }

// NeverStale has an event heard however late it comes. Without it, one that is over a second late is dropped.
func NeverStale() Option { return func(o *mark.Options) { o.NeverStale = true } }
