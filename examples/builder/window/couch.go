package window

import (
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/builder/drag"
	"github.com/archenet/archenet/examples/builder/host"
	"github.com/archenet/archenet/examples/builder/rules"
)

// minSpeed is the slowest that the keys make a match, short of a pause.
const minSpeed = 0.25

// couch is the one or two people who play on a client.
type couch struct {
	client *archenet.Client[rules.Input]
	world  *ecs.World
	now    time.Time
	// cursors has the first player's, and then the second's for as long as second is not nil.
	cursors []*cursor
	second  *archenet.LocalPlayer[rules.Input]
	// runningSpeed is the match's last speed that was not a pause.
	runningSpeed float64
}

func newCouch(client *archenet.Client[rules.Input], world *ecs.World) *couch {
	c := &couch{client: client, world: world, cursors: []*cursor{newCursor(client, host.Centre)}, runningSpeed: 1}
	drag.OnAnswer(client, func(answer drag.Answer) {
		for _, cursor := range c.cursors {
			cursor.hear(c.now, answer)
		}
	})
	archenet.OnAnswer(client, func(answer archenet.Answer[rules.SetSpeed, rules.Reason]) {
		if answer.Status == archenet.Refused {
			c.cursors[0].tell(c.now, reasonTexts[answer.Reply])
		}
	})
	return c
}

// beginFrame gives the client each player's input, and drops what has ended. Call it before each Update of the client.
func (c *couch) beginFrame(now time.Time) {
	c.now = now
	if c.second != nil && c.second.Err() != nil {
		c.cursors[0].tell(now, "no second player: "+c.second.Err().Error())
		c.second, c.cursors = nil, c.cursors[:1]
	}
	if speed := c.client.Speed(); speed > 0 {
		c.runningSpeed = speed
	}
	for _, cursor := range c.cursors {
		cursor.player.SetInput(rules.Input{At: cursor.To, Pointing: true})
		if now.After(cursor.notice.until) {
			cursor.notice = notice{}
		}
	}
}

// toggleSecond has a second player join beside the first, or leave.
func (c *couch) toggleSecond() {
	if c.second != nil {
		c.second.Leave()
		c.second, c.cursors = nil, c.cursors[:1]
		return
	}
	second, err := c.client.AddLocalPlayer("second player", nil)
	if err != nil {
		c.cursors[0].tell(c.now, err.Error())
		return
	}
	beside := c.cursors[0].To
	beside.X += 2
	c.second, c.cursors = second, append(c.cursors, newCursor(second, beside))
	c.cursors[1].moveTo(beside)
}

func (c *couch) togglePause() {
	if c.client.Speed() == 0 {
		c.askForSpeed(c.runningSpeed)
	} else {
		c.askForSpeed(0)
	}
}

// scaleSpeed multiplies the speed, and ends a pause.
func (c *couch) scaleSpeed(factor float64) {
	c.askForSpeed(max(minSpeed, min(c.runningSpeed*factor, archenet.MaxSpeed)))
}

func (c *couch) askForSpeed(speed float64) {
	if _, err := archenet.Submit(c.client, rules.SetSpeed{Speed: speed}); err != nil {
		c.cursors[0].tell(c.now, err.Error())
	}
}
