package window

import (
	"slices"
	"time"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
)

// maxEffects is far above what 32 players cause. It bounds what piles up while the window sleeps.
const maxEffects = 256

// effect is a beam or a shower of sparks.
type effect struct {
	// heard identifies the event that started it.
	heard archenet.Heard
	born  time.Time
	life  time.Duration
	tint  tint
	at    point
	// to is where a beam ends. size is the radius of sparks, and zero for a beam.
	to   point
	size float32
}

// effects plays the game's events.
type effects struct {
	scene       *scene
	drawOptions *drawOptions
	now         time.Time
	playing     []effect
}

func (fx *effects) hearBeam(beam rules.Beam, heard archenet.Heard) {
	fx.play(effect{heard: heard, life: 350 * time.Millisecond, at: onScreen(beam.From), to: onScreen(beam.To)})
}

func (fx *effects) hearBurst(burst rules.Burst, heard archenet.Heard) {
	fx.play(effect{heard: heard, life: 300 * time.Millisecond, at: onScreen(burst.At), size: 20})
}

func (fx *effects) hearHit(hit rules.Hit, heard archenet.Heard) {
	sparks := effect{heard: heard, life: 400 * time.Millisecond, at: onScreen(hit.At), size: 36}
	if victim := fx.scene.bodies[heard.Source]; victim != nil {
		victim.struck, sparks.at = fx.now, lifted(victim.at)
	}
	if hit.KnockOut {
		sparks.life, sparks.size = 800*time.Millisecond, 84
	}
	fx.play(sparks)
}

// play starts an effect once, and stops it if the server cancels it. With prediction off it waits for the server.
func (fx *effects) play(e effect) {
	starts := e.heard.Status.New()
	if !fx.drawOptions.prediction {
		starts = e.heard.Status == archenet.Confirmed || e.heard.Status == archenet.Received
	}
	switch {
	case e.heard.Status == archenet.Cancelled:
		fx.playing = slices.DeleteFunc(fx.playing, func(other effect) bool {
			return other.heard.Status == archenet.Predicted && other.heard.ID == e.heard.ID
		})
	case starts && len(fx.playing) < maxEffects:
		e.born, e.tint = fx.now, ink
		if source := fx.scene.bodies[e.heard.Source]; source != nil {
			e.tint = source.tint
		}
		fx.playing = append(fx.playing, e)
	}
}

func (fx *effects) expire(now time.Time) {
	fx.now = now
	fx.playing = slices.DeleteFunc(fx.playing, func(e effect) bool { return now.Sub(e.born) >= e.life })
}

func (fx *effects) draw(m *mesh) {
	for _, e := range fx.playing {
		left := 1 - float32(fx.now.Sub(e.born))/float32(e.life)
		bright := e.tint.toward(white, 0.6).faded(left)
		if e.size == 0 {
			m.line(e.at, e.to, 12*left, e.tint.faded(0.3*left))
			m.line(e.at, e.to, 1+3*left, bright)
			m.glow(e.to, 24, bright)
			continue
		}
		reach := e.size * (1 - 0.8*left*left)
		m.glow(e.at, e.size*0.8, bright.faded(0.7*left))
		m.ring(e.at, reach*0.8, 1+2*left, e.tint.faded(left))
		const sparks, goldenTurn = 12, 0.382
		for i := range sparks {
			way := heading(float32(i)*goldenTurn + e.at.X).Times(reach * (0.6 + 0.05*float32(i)))
			m.line(e.at.Plus(way.Times(1-0.4*left)), e.at.Plus(way), 2, bright)
		}
	}
}
