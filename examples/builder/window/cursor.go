package window

import (
	"slices"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/builder/drag"
	"github.com/archenet/archenet/examples/builder/rules"
)

// noticeTime is how long a refusal is shown.
const noticeTime = 3 * time.Second

var reasonTexts = map[rules.Reason]string{
	rules.OffMap:         "that is off the map",
	rules.Taken:          "that tile is taken",
	rules.NoStock:        "not enough stone",
	rules.NoSuchBuilding: "there is no such building",
	rules.NothingThere:   "nothing to bulldoze",
	rules.NoSuchSpeed:    "there is no such speed",
	rules.OnlyWatching:   "a spectator cannot do that",
}

// player is a client's first player, or a local one.
type player interface {
	archenet.Actor
	Player() archenet.PlayerID
	SetInput(rules.Input)
}

// cursor is one person's tool and where they point it. It moves at once, in a pause too.
type cursor struct {
	player player
	// Drag.To is where the cursor is. From is the same, unless it is dragging.
	drag.Drag
	isDragging bool
	// waiting has the tile of each action that has no answer yet.
	waiting map[archenet.ActionID]rules.Spot
	notice  notice
}

// notice is why something was not done, and the tiles that it was not done on.
type notice struct {
	text  string
	spots []rules.Spot
	until time.Time
}

func newCursor(p player, at rules.Spot) *cursor {
	return &cursor{player: p, Drag: drag.Drag{Tool: rules.Road, From: at, To: at}, waiting: map[archenet.ActionID]rules.Spot{}}
}

// moveTo points at a tile, or at the nearest that is on the map.
func (c *cursor) moveTo(at rules.Spot) {
	c.To = rules.Spot{X: max(0, min(at.X, rules.Size-1)), Y: max(0, min(at.Y, rules.Size-1))}
	if !c.isDragging {
		c.From = c.To
	}
}

// release ends a drag, and submits an action for each of its tiles. A drag of several passes over those that need none.
func (c *cursor) release(now time.Time, world *ecs.World) {
	if !c.isDragging {
		return
	}
	spots, town := c.Spots(), ecs.GetResource[rules.Map](world)
	c.isDragging, c.From, c.notice = false, c.To, notice{}
	if len(spots) > 1 {
		spots = slices.DeleteFunc(spots, func(at rules.Spot) bool { return town.At(at) == c.Tool })
	}
	for i, at := range spots {
		id, err := drag.Submit(c.player, c.Tool, at)
		if err != nil {
			c.tell(now, err.Error(), spots[i:]...)
			return
		}
		c.waiting[id] = at
	}
}

// hear takes the answer to an action, which may be another cursor's.
func (c *cursor) hear(now time.Time, answer drag.Answer) {
	if _, isMine := c.waiting[answer.ID]; isMine && answer.Status == archenet.Refused {
		c.tell(now, reasonTexts[answer.Reason], answer.At)
	}
	delete(c.waiting, answer.ID)
}

func (c *cursor) tell(now time.Time, text string, spots ...rules.Spot) {
	c.notice = notice{text, append(c.notice.spots, spots...), now.Add(noticeTime)}
}
