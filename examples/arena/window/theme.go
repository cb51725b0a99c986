package window

import (
	"slices"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
)

// Everything is laid out in the pixels of a screen of this size. The painter zooms it.
const (
	screenWidth, screenHeight = 1280, 720
	// unit is the pixels in one unit of the floor.
	unit = 24

	panelLeft, panelWidth = 1016, 244
	graphsTop, slidersTop = 42, 280
	switchesTop           = 412
	scoresTop             = 540
)

// point is a place on the screen.
type point = rules.Point

func xy(x, y float32) point { return point{X: x, Y: y} }

func box(x, y, width, height float32) rules.Box {
	return rules.Box{Min: xy(x, y), Max: xy(x+width, y+height)}
}

var (
	floorCentre = xy(500, 356)
	floorBox    = boxOnScreen(rules.Floor)
)

func onScreen(p rules.Point) point { return floorCentre.Plus(p.Times(unit)) }
func onFloor(p point) rules.Point  { return p.Minus(floorCentre).Times(1.0 / unit) }

func boxOnScreen(b rules.Box) rules.Box { return rules.Box{Min: onScreen(b.Min), Max: onScreen(b.Max)} }

// lifted is where a body is drawn: above its shadow, by its height.
func lifted(p rules.Position) point { return onScreen(p.Point).Minus(xy(0, p.Z*unit*0.8)) }

// tint is a colour with straight alpha.
type tint struct{ r, g, b, a float32 }

func rgb(hex uint32) tint {
	return tint{float32(hex>>16) / 255, float32(hex>>8&0xff) / 255, float32(hex&0xff) / 255, 1}
}

func (t tint) faded(share float32) tint { return tint{t.r, t.g, t.b, t.a * share} }

func (t tint) toward(u tint, share float32) tint {
	return tint{t.r + (u.r-t.r)*share, t.g + (u.g-t.g)*share, t.b + (u.b-t.b)*share, t.a}
}

var (
	black, white             = rgb(0x000000), rgb(0xffffff)
	page, card, groove       = rgb(0x0c1018), rgb(0x151b28), rgb(0x2a3449)
	ink, dimInk              = rgb(0xe6ebf5), rgb(0x8793ab)
	blue, green, amber, pink = rgb(0x4cc2ff), rgb(0x5fe08a), rgb(0xffc14d), rgb(0xff5d8f)
	// No player has the ghosts' colours.
	serverGhost, predictedGhost = white, rgb(0xfff04d)

	playerTints = []tint{
		blue, rgb(0xff7a59), green, rgb(0xc792ff), amber, pink, rgb(0x3fe0d0), rgb(0xb5e048),
		rgb(0x7f96ff), rgb(0xf5a3e0), rgb(0xd9a877), rgb(0xa8d8e8),
	}
)

// assignTints gives each player the tint for their ID, or the next free one if a player with a lower ID has that.
// So all who see the same players agree. Once every tint is in use, they repeat.
func assignTints(tints map[archenet.PlayerID]tint, players []archenet.PlayerID) {
	clear(tints)
	slices.Sort(players)
	var taken uint64
	for i, player := range players {
		if i%len(playerTints) == 0 {
			taken = 0
		}
		index := (player - 1) % archenet.PlayerID(len(playerTints))
		for taken&(1<<index) != 0 {
			index = (index + 1) % archenet.PlayerID(len(playerTints))
		}
		taken |= 1 << index
		tints[player] = playerTints[index]
	}
}
