// Package drag turns a gesture into the builder's actions, for a person and a bot alike.
package drag

import (
	"cmp"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/builder/rules"
)

// Drag asks for tiles to become Tool: Road paves, Grass bulldozes, and the others place a building.
type Drag struct {
	Tool     rules.Tile
	From, To rules.Spot
}

// Spots returns the tiles that the drag covers: along From's row, and then along To's column. A building covers To alone.
func (d Drag) Spots() []rules.Spot {
	if d.Tool != rules.Road && d.Tool != rules.Grass {
		return []rules.Spot{d.To}
	}
	spots := []rules.Spot{d.From}
	for at := d.From; at != d.To; {
		if at.X != d.To.X {
			at.X += int16(cmp.Compare(d.To.X, at.X))
		} else {
			at.Y += int16(cmp.Compare(d.To.Y, at.Y))
		}
		spots = append(spots, at)
	}
	return spots
}

// Submit sends the action that asks for one tile to become tool.
func Submit(by archenet.Actor, tool rules.Tile, at rules.Spot) (archenet.ActionID, error) {
	switch tool {
	case rules.Grass:
		return archenet.Submit(by, rules.Bulldoze{At: at})
	case rules.Road:
		return archenet.Submit(by, rules.Pave{At: at})
	}
	return archenet.Submit(by, rules.Place{At: at, Kind: tool})
}

// Answer is the server's answer to an action that [Submit] sent.
type Answer struct {
	ID     archenet.ActionID
	Player archenet.PlayerID
	At     rules.Spot
	Status archenet.ActionStatus
	Reason rules.Reason
}

// OnAnswer has hear called with the answer to each action that [Submit] sends, for any of the client's players.
func OnAnswer(client *archenet.Client[rules.Input], hear func(Answer)) {
	onAnswer(client, hear, func(a rules.Bulldoze) rules.Spot { return a.At })
	onAnswer(client, hear, func(a rules.Pave) rules.Spot { return a.At })
	onAnswer(client, hear, func(a rules.Place) rules.Spot { return a.At })
}

func onAnswer[A any](client *archenet.Client[rules.Input], hear func(Answer), spotOf func(A) rules.Spot) {
	archenet.OnAnswer(client, func(a archenet.Answer[A, rules.Reason]) {
		hear(Answer{ID: a.ID, Player: a.Player, At: spotOf(a.Action), Status: a.Status, Reason: a.Reply})
	})
}
