package rules

import "github.com/mlange-42/arche/ecs"

// Input is what a player does.
type Input struct {
	// X and Y are the way to push. Y grows down the screen.
	X, Y   float32 `net:"min=-1,max=1,step=0.125"`
	Sprint bool
	Jump   bool `net:"pulse"`
	Bolt   bool `net:"pulse"`
	Beam   bool `net:"pulse"`
	// BoltAt and BeamAt are the points of the floor aimed at. They travel only with their press.
	BoltAt Point `net:"with=Bolt"`
	BeamAt Point `net:"with=Beam"`
	// BeamFrom is where the player saw themselves. The beam starts there, if that is close to the truth.
	BeamFrom Point `net:"with=Beam"`
}

// Position places a player, a flail or a bolt. Draw its View.
type Position struct {
	Point
	// Z is the height above the floor.
	Z float32 `net:"min=0,max=5,step=0.01"`
}

// Velocity is in units a second.
type Velocity struct{ X, Y, Z float32 }

// Stamina pays for sprinting. It runs from 0 to [MaxStamina].
type Stamina struct {
	Value float32
	// Sprinting says that the last tick was paid for.
	Sprinting bool
}

// Weapons holds the ticks on which a player last fired. See [BoltReload] and [BeamReload].
type Weapons struct{ LastBolt, LastBeam int64 }

// Fighter makes an entity a player. Only the server changes it.
type Fighter struct {
	// Health runs from 0, which is knocked out, to [MaxHealth].
	Health uint8 `net:"min=0,max=100"`
	// Score counts the knock-outs dealt, and Falls those taken.
	Score, Falls int32
}

// Name is what a player is called. It is within [NameLimit], and has no control characters.
type Name struct {
	Text string `net:"maxlen=64"`
}

// Flail is a body that a player drags on a spring.
type Flail struct{ Holder ecs.Entity }

// LastBlow is the tick on which a flail last shoved, or a player was last knocked out. Only the server has it.
type LastBlow struct{ Tick int64 }

// Bolt is a slow projectile. Its Owner fired it.
type Bolt struct{}

// Halted stops a body for good, when the match is over. See [Halt].
type Halted struct{}

// Burst is the event of a bolt breaking on a wall. Its shooter predicts it.
type Burst struct{ At Point }

// Beam is the event of a beam being fired. Its source is the shooter, who predicts it.
type Beam struct{ From, To Point }

// Hit is the event of a player being struck. Its source is the victim, and the server decides it.
type Hit struct {
	At     Point
	By     ecs.Entity
	Weapon Weapon `net:"min=0,max=2"`
	// KnockOut says that it took the last of the victim's health.
	KnockOut bool
}

// Weapon is what a [Hit] was made with.
type Weapon uint8

// The weapons.
const (
	ByFlail Weapon = iota
	ByBolt
	ByBeam
)

// Say is the message with which a player chats. The server cuts it to [ChatLimit].
type Say struct {
	Text string `net:"maxlen=480"`
}

// Chat is a line that the server passes on to everyone. From is empty in the server's own notices.
type Chat struct {
	From string `net:"maxlen=64"`
	Text string `net:"maxlen=480"`
	// Spectator says that From only watches. Show it, since they may have taken a player's name.
	Spectator bool
}
