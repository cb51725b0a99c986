package archenet

import (
	"fmt"
	"math"
	"reflect"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/ownership"
)

// Sight says how far players see, or how far they predict. P is the component that places an entity.
type Sight[P any] struct {
	// Radius is how near an entity must come to one that the player owns, or to their [Server.Focus].
	Radius float32
	// Hysteresis is how much further it may then go before it leaves. Default: a tenth of Radius.
	Hysteresis float32
	// Locate reads the place. In two dimensions, return zero for z.
	Locate func(place *P) (x, y, z float32)
}

// SeeWithin sends each player only the entities near them. Entities with no P, with a [Key] or with
// [AlwaysVisible] are seen from anywhere, and so is what a player owns or predicts.
func SeeWithin[P, I any](s *Server[I], sight Sight[P]) error {
	if err := sight.complete(); err != nil {
		return err
	}
	interest := &s.sender.Interest
	interest.Radius, interest.Hysteresis, interest.Locate = sight.Radius, sight.Hysteresis, sight.locator(s.sim.World.World)
	return nil
}

// PredictWithin has each player predict the networked entities with a P that are near them, and watch the rest. It leaves alone
// what the game has decided with [Server.Predict], [Server.Unpredict] or [PredictedByAll], and what [Server.SeeIf] hides.
// What is predicted is also seen. A child of a [Parent] goes by its root. Spectators predict nothing.
func PredictWithin[P, I any](s *Server[I], sight Sight[P]) error {
	if err := sight.complete(); err != nil {
		return err
	}
	w := s.sim.World
	s.ownership.Near = &ownership.Near{
		Placed: arche.All(w.IDs.Networked, arche.ComponentID[P](w.World)), Locate: sight.locator(w.World), Radius: sight.Radius, Hysteresis: sight.Hysteresis,
	}
	return nil
}

// complete fills in the default, and checks the rest.
func (s *Sight[P]) complete() error {
	if s.Hysteresis == 0 {
		s.Hysteresis = s.Radius / 10
	}
	if !(s.Radius > 0 && s.Hysteresis > 0) || math.IsInf(float64(s.Radius+s.Hysteresis), 0) || s.Locate == nil {
		return fmt.Errorf("archenet: Sight[%v] needs a positive, finite Radius, a Hysteresis that is not negative, and a Locate function", reflect.TypeFor[P]())
	}
	return nil
}

func (s Sight[P]) locator(w *arche.World) func(arche.Entity) ([3]float32, bool) {
	id, locate := arche.ComponentID[P](w), s.Locate
	return func(e arche.Entity) (place [3]float32, ok bool) {
		p := (*P)(w.GetUnchecked(e, id))
		if p != nil {
			place[0], place[1], place[2] = locate(p)
		}
		return place, p != nil
	}
}

// SeeIf hides from a player each entity for which rule is false, unless they own or predict it. The rule is asked
// at each snapshot, about the entities that they would otherwise see. It must not change the world's structure.
func (s *Server[I]) SeeIf(rule func(player PlayerID, e arche.Entity) bool) {
	s.sender.Interest.Rule = rule
}

// Prioritize sets how fast a change gains on others while it waits for a player's budget, from 0.001 to 1000.
// distance is from the player's focus, or zero without [SeeWithin]. Default: 1, falling to a quarter at the radius.
func (s *Server[I]) Prioritize(weight func(player PlayerID, e arche.Entity, distance float32) float32) {
	s.sender.Interest.Priority = weight
}

// Focus centres a player's sight on e, such as the one that a spectator follows. Zero goes back to what they own.
func (s *Server[I]) Focus(p Player, e arche.Entity) {
	if session := s.sessions.Find(p.ID); session != nil {
		session.SetFocus(e)
	}
}

// SetBudget gives one player another [ServerConfig.Budget]. Zero or less goes back to the server's.
func (s *Server[I]) SetBudget(p Player, bytesPerSecond int) {
	if bytesPerSecond <= 0 {
		bytesPerSecond = s.config.Budget
	}
	if session := s.sessions.Find(p.ID); session != nil {
		session.Link().SetBudget(bytesPerSecond)
	}
}
