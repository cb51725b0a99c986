package receive

import (
	"slices"

	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/codec"
	"github.com/archenet/archenet/replication/internal/store"
)

// Restart prepares for a server that numbers its packets and events from the start, and names no baseline of the last one's.
// What has been received stays until that server replaces it. foreign is nil unless it is of another build.
//
// Internal: games do not need this.
func (c *Receiver) Restart(foreign state.Foreign) {
	s := &c.received
	for _, t := range c.transfers {
		s.pages.Bytes -= t.bytes()
	}
	c.acks, c.claims, c.reassembly, c.transfers = ackState{}, claimLog{}, reassembly{}, map[*state.Component]*resourceTransfers{}
	c.Stats.ChunksExpected, c.Stats.ChunksReceived = 0, 0
	s.Events, s.restartTick, s.foreign = EventLog{}, s.newestTick, foreign
	c.world = s.World
	if foreign != nil {
		c.world = foreign.Types()
	}
	c.rows.World, c.hasTransferable = c.world, slices.ContainsFunc(c.world.Sent, codec.IsTransferable)
}

// DropUnsent takes the tick of a snapshot by which the server has sent all that is in sight. It empties each block that has
// had no news since the restart, and reports false if the snapshot is from before that.
//
// Internal: games do not need this.
func (c *Receiver) DropUnsent(tick int64) bool {
	s := &c.received
	if tick <= s.restartTick {
		return false
	}
	for _, b := range s.Blocks {
		if b.Versions.Newest().Tick <= s.restartTick {
			c.keep(arrival{Version: store.Version{Tick: s.restartTick + 1, Serial: 1}, number: b.number, Block: b})
		}
	}
	return true
}

// convert gives a page of another build its twin in the client's types.
func (c *Receiver) convert(p *store.Page) {
	converted := c.received.pages.Take(p.Size())
	p.Converted, converted.Mask = converted, p.Mask
	for i := range p.Rows {
		row := &p.Rows[i]
		value, err := c.received.foreign.Value(p.Value(row))
		if err == nil && c.received.pages.Bytes+8*(len(converted.Words)+len(value.Words)) > c.rows.MaxBytes {
			err = codec.ErrTooLarge
		}
		if err != nil {
			c.reader.Fail(err)
			return
		}
		from := len(converted.Words)
		converted.Words = append(converted.Words, value.Words...)
		converted.EndRow(row.ID, value.Shape, from).Predicted = row.Predicted
	}
	converted.CountBytes()
}

// TakeEvents is [EventLog.Take], in the client's own types.
func (s *State) TakeEvents(events *codec.Events, tick int64) (lag, missed int64) {
	lag, missed = s.Events.Take(events, tick)
	if s.foreign != nil {
		events.Keep(func(e *codec.Event) bool {
			kind, words, isKnown := s.foreign.Event(e.Kind, e.Words)
			e.Kind, e.Words = kind, append(e.Words[:0], words...)
			return isKnown
		})
	}
	return lag, missed
}
