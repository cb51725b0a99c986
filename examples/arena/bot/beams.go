package bot

import (
	"math"
	"slices"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
)

const (
	// graze is how far outside a player a beam may be drawn, and its hit still be fair. Positions travel in steps of 0.01.
	graze = 0.05
	// keptShots is enough for the server's result of the oldest to have arrived long ago.
	keptShots = 8
)

// shot is a beam as the bot saw it when it fired.
type shot struct {
	tick int64
	// crossed has the players who were drawn in its line, on their feet or not.
	crossed []ecs.Entity
	// awaited says that it was on target, and the server has yet to report a hit.
	awaited bool
	// uncounted says that it was fired before the counts were reset.
	uncounted bool
}

func (b *Bot) noteBeam(beam rules.Beam) {
	fired := shot{tick: b.client.Tick(), awaited: slices.ContainsFunc(b.rivals, beam.Touches)}
	if fired.awaited {
		b.counts.BeamsOnTarget++
	}
	for query := b.players.Query(b.world); query.Next(); {
		view, _ := query.Get()
		if query.Entity() != b.me && distanceToBeam(beam, view.Value.Point) <= rules.PlayerRadius+graze {
			fired.crossed = append(fired.crossed, query.Entity())
		}
	}
	b.shots = append(b.shots[max(0, len(b.shots)+1-keptShots):], fired)
}

// distanceToBeam shares no code with the server's test for a hit, so that a mistake there shows in the counts.
func distanceToBeam(beam rules.Beam, p rules.Point) float64 {
	beamX, beamY := float64(beam.To.X-beam.From.X), float64(beam.To.Y-beam.From.Y)
	x, y := float64(p.X-beam.From.X), float64(p.Y-beam.From.Y)
	share := 0.0
	if squared := beamX*beamX + beamY*beamY; squared > 0 {
		share = max(0, min(1, (x*beamX+y*beamY)/squared))
	}
	return math.Hypot(x-share*beamX, y-share*beamY)
}

// hearHit compares a hit that the server reports with the beam that was fired at about that tick. Beams are a reload apart.
func (b *Bot) hearHit(hit rules.Hit, heard archenet.Heard) {
	if hit.By != b.me || hit.Weapon != rules.ByBeam {
		return
	}
	slack := int64(rules.BeamReload / 2 / ecs.GetResource[archenet.Tick](b.world).Delta)
	i := slices.IndexFunc(b.shots, func(s shot) bool { return s.tick >= heard.Tick-slack-1 && s.tick <= heard.Tick+slack })
	if i < 0 {
		b.counts.BeamsHitOffTarget++
		return
	}
	fired := &b.shots[i]
	if fired.uncounted {
		return
	}
	if fired.awaited {
		fired.awaited = false
		b.counts.BeamsHit++
	}
	// A victim who has since left cannot be told from another.
	if !heard.Source.IsZero() && !slices.Contains(fired.crossed, heard.Source) {
		b.counts.BeamsHitOffTarget++
	}
}
