package window

import (
	"cmp"
	"slices"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
)

// drawOptions chooses what is drawn. The client goes on predicting, smoothing and interpolating whatever it says.
type drawOptions struct{ prediction, smoothing, interpolation, ghosts bool }

var everythingOn = drawOptions{prediction: true, smoothing: true, interpolation: true, ghosts: true}

// body is a player, a flail or a bolt, as it is drawn on this frame.
type body struct {
	entity ecs.Entity
	at     rules.Position
	tint   tint
	mine   bool
	trail  []trailPoint
	facing rules.Point
	// seen and struck are when it was last in the scene, and last hit.
	seen, struck time.Time
}

type trailPoint struct {
	at   point
	when time.Time
}

const (
	trailTime = 350 * time.Millisecond
	// longestStep is the step in one frame beyond which a body has teleported, and leaves no trail.
	longestStep = 4 * unit
)

// scene reads the world once a frame.
type scene struct {
	// client is nil in a replay, where every option is on.
	client *archenet.Client[rules.Input]
	world  *ecs.World
	placed *generic.Filter1[rules.Position]
	// ordered keeps overlapping bodies from swapping places after a rollback.
	ordered archenet.Ordered

	now                    time.Time
	bodies                 map[ecs.Entity]*body
	players, flails, bolts []*body
	// me is nil for a spectator.
	me *body

	owners []archenet.PlayerID
	tints  map[archenet.PlayerID]tint
}

func newScene(world *ecs.World, client *archenet.Client[rules.Input]) scene {
	return scene{
		client: client, world: world, placed: generic.NewFilter1[rules.Position](),
		bodies: map[ecs.Entity]*body{}, tints: map[archenet.PlayerID]tint{},
	}
}

func has[T any](s *scene, e ecs.Entity) bool { return archenet.Get[T](s.world, e) != nil }

// read returns a body's component, or the zero value if it has none.
func read[T any](s *scene, b *body) (component T) {
	if held := archenet.Get[T](s.world, b.entity); held != nil {
		component = *held
	}
	return component
}

// place returns where to draw e. It reports false for what is not to be drawn yet, as a predicted spawn while prediction is off.
func (s *scene) place(e ecs.Entity, l drawOptions) (rules.Position, bool) {
	predicted := has[archenet.Simulated](s, e)
	if predicted && !l.prediction || !predicted && !l.interpolation {
		return archenet.Latest[rules.Position](s.client, e) // the last snapshot: late, and in steps
	}
	view := archenet.Get[archenet.View[rules.Position]](s.world, e)
	if view == nil && !predicted && s.client != nil {
		return rules.Position{}, false // the view time has yet to reach it
	}
	if predicted && !l.smoothing || view == nil {
		return *archenet.Get[rules.Position](s.world, e), true // the prediction: it jumps when it is corrected
	}
	return view.Value, true // what a game draws
}

func (s *scene) update(now time.Time, l drawOptions) {
	s.now, s.me = now, nil
	s.players, s.flails, s.bolts = s.players[:0], s.flails[:0], s.bolts[:0]
	for _, e := range s.ordered.Entities(s.world, s.placed.Filter(s.world)) {
		at, visible := s.place(e, l)
		if !visible {
			continue
		}
		b := s.bodies[e]
		if b == nil {
			b = &body{entity: e, at: at, facing: at.Toward(rules.Point{})}
			s.bodies[e] = b
		}
		b.mine = has[archenet.Mine](s, e)
		b.move(at, now)
		switch {
		case has[rules.Fighter](s, e):
			s.players = append(s.players, b)
			if b.mine {
				s.me = b
			}
		case has[rules.Flail](s, e):
			s.flails = append(s.flails, b)
		case has[rules.Bolt](s, e):
			s.bolts = append(s.bolts, b)
		}
	}
	for e, b := range s.bodies {
		if !b.seen.Equal(now) {
			delete(s.bodies, e)
		}
	}
	s.tintBodies()
}

// tintBodies gives each body its owner's tint. A bolt that outlives its owner keeps the one that it had.
func (s *scene) tintBodies() {
	s.owners = s.owners[:0]
	for _, b := range s.players {
		s.owners = append(s.owners, read[archenet.Owner](s, b).Player)
	}
	assignTints(s.tints, s.owners)
	for _, b := range s.bodies {
		b.tint = cmp.Or(s.tints[read[archenet.Owner](s, b).Player], b.tint, dimInk)
	}
}

func (b *body) move(to rules.Position, now time.Time) {
	if lifted(to).Minus(lifted(b.at)).Length() > longestStep {
		b.trail = b.trail[:0]
	}
	b.trail = slices.DeleteFunc(b.trail, func(f trailPoint) bool { return now.Sub(f.when) > trailTime || !f.when.Before(now) })
	b.trail = append(b.trail, trailPoint{lifted(to), now})
	if to.Minus(b.at.Point).Length() > 0.02 {
		b.facing = b.at.Toward(to.Point)
	}
	b.at, b.seen = to, now
}

func (s *scene) nameOf(b *body) string { return archenet.PlainText(read[rules.Name](s, b).Text) }

// scoreLine is one player's line on the scoreboard.
type scoreLine struct {
	rules.Fighter
	name string
	tint tint
	mine bool
}

// ranking lists the players, the best first.
func (s *scene) ranking() []scoreLine {
	ranking := make([]scoreLine, len(s.players))
	for i, b := range s.players {
		ranking[i] = scoreLine{read[rules.Fighter](s, b), s.nameOf(b), b.tint, b.mine}
	}
	slices.SortStableFunc(ranking, func(a, b scoreLine) int {
		return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(a.Falls, b.Falls))
	})
	return ranking
}
