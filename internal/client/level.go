package client

import (
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/simulation"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/prediction"
	"github.com/archenet/archenet/replication"
)

// Level is what a client has of the server's present level. A change of level makes all of it anew.
type Level struct {
	// Load is the game's hook, called in each frame until it returns true. If it is nil, a level loads at once.
	Load func(name string) (loaded bool)
	// Cleared is called when the server's entities have been taken out of the world.
	Cleared func()
	// Hear is given the news of events.
	Hear func(kind int, words []uint64, heard prediction.Heard)
	// HeardAt is the network tick of the event that Hear is being given.
	HeardAt int64
	// Prediction is the configuration of each level's predictor, but for its Mirror and Seed.
	Prediction    prediction.Config
	MaxStateBytes int

	Receiver  *replication.Receiver
	Mirror    *replication.Mirror
	Predictor *prediction.Predictor
	Sync      InitialSync

	// foreign is nil unless the server is of another build.
	foreign state.Foreign
	// isResyncing is true from a hand-over until the new process has sent the whole world.
	isResyncing bool

	name   string
	epoch  uint32
	loaded bool
	// startedAt is the server's tick when it told of this level, if it hasBegun one.
	startedAt int64
	hasBegun  bool
	// heard counts the server's events that have been heard. heardEarlier and missedEarlier are the counts at this level's start.
	heard, heardEarlier, missedEarlier int64
}

// Start takes the server's entities out, and begins again from no snapshot. Counts carry over.
// It makes the new [prediction.Predictor] the world's resource.
func (l *Level) Start(seed uint64) {
	config := l.Prediction
	receiver := replication.NewReceiver(config.World, l.MaxStateBytes)
	receiver.Restart(l.foreign)
	config.Mirror, config.Seed = replication.NewMirror(receiver, config.Roster), seed
	predictor := prediction.NewPredictor(config)
	if l.Predictor != nil {
		l.Clear()
		l.heardEarlier, l.missedEarlier = l.heard, l.Predictor.Stats.MissedEvents
		predictor.Stats, predictor.OnMismatch = l.Predictor.Stats, l.Predictor.OnMismatch
		receiver.Stats = l.Receiver.Stats
		receiver.Stats.ChunksExpected, receiver.Stats.ChunksReceived = 0, 0
		config.Mirror.Recovered = l.Mirror.Recovered
	}
	l.Receiver, l.Mirror, l.Predictor, l.loaded = receiver, config.Mirror, predictor, false
	l.Sync, l.isResyncing = InitialSync{}, false
	simulation.PutResource(config.World.World, predictor)
}

// resync keeps the world for a server that knows nothing of what this client has been sent.
func (l *Level) resync() {
	l.Receiver.Restart(l.foreign)
	l.isResyncing, l.heardEarlier, l.heard, l.missedEarlier = true, 0, 0, l.Predictor.Stats.MissedEvents
}

// IsResyncing reports whether the world is still in part what the last process sent.
func (l *Level) IsResyncing() bool { return l.isResyncing }

// takeFeedback follows the world's arrival, from the feedback of a tick's snapshot.
func (l *Level) takeFeedback(feedback protocol.Feedback, tick int64) {
	l.Sync.takeFeedback(feedback, tick)
	if l.isResyncing && !feedback.Syncing {
		l.isResyncing = !l.Receiver.DropUnsent(tick)
	}
}

// Clear takes the server's entities out of the world.
func (l *Level) Clear() {
	l.Predictor.Clear()
	l.Predictor.Announce(0, l.hear)
	l.Mirror.Clear()
	l.Cleared()
	l.Prediction.Schedule.Rebuild()
}

// hear gives the game news of an event, and counts it.
func (l *Level) hear(kind int, words []uint64, heard prediction.Heard) {
	if heard.Status == prediction.Received || heard.Status == prediction.Confirmed {
		l.heard++
	}
	l.HeardAt, heard.Tick = heard.Tick, l.Prediction.World.Timeline.TickAt(heard.Tick)
	l.Hear(kind, words, heard)
}

// ready returns the Ready of this level, with the counts of events as they are now.
func (l *Level) ready() protocol.Ready {
	missed := l.Predictor.Stats.MissedEvents - l.missedEarlier
	return protocol.Ready{Epoch: l.epoch, HeardEarlier: uint64(l.heardEarlier), Missed: uint64(missed)}
}

// IsLoaded reports whether the game has loaded the level, so that snapshots may come.
func (l *Level) IsLoaded() bool { return l.loaded }
