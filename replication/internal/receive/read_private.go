package receive

import (
	"errors"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/replication/internal/codec"
	"github.com/archenet/archenet/replication/internal/store"
)

var errPrivateID = errors.New("the private section has a bad or repeated entity")

// readPrivate decodes the private section. The caller must release the result's page.
func (c *Receiver) readPrivate(tick int64) (now store.Version, baseTick int64) {
	r := &c.reader
	base := c.versionBefore(c.received.Private, tick, r.Gamma())
	rows, _ := c.received.Private.Newest().Page.Size()
	p := c.takePage(base.Page, rows)
	c.parsedNote = c.parsedNote[:0]
	for range codec.ReadNoteLength(r) {
		c.parsedNote = append(c.parsedNote, byte(r.Bits(8)))
	}
	if c.hasTransferable {
		c.parsedResourceLag = int64(min(r.Gamma(), uint64(tick)))
	}
	c.parsedClaim, c.rows.InPrivate = nil, true
	if baseRows, _ := base.Page.Size(); baseRows > 0 {
		c.parsedClaim = c.readConfirmedClaim(tick)
		c.rows.ReadBatches(p, tick, base, c.parsedClaim)
	}
	c.parsedHandovers = c.parsedHandovers[:0]
	for id := ecs.NetID(0); r.Bool(); {
		step := r.Uvarint()
		if step == 0 {
			c.parsedHandovers = append(c.parsedHandovers, codec.ReadHandover(r))
			continue
		}
		predicted := r.Bool()
		id += ecs.NetID(step)
		if step >= uint64(ecs.FirstProvisional) || id >= ecs.FirstProvisional {
			r.Fail(errPrivateID)
		}
		c.rows.AddWhole(p, store.Row{ID: id, Predicted: predicted})
	}
	c.rows.InPrivate = false
	p.SortRows()
	for i := range p.Rows {
		if i > 0 && p.Rows[i].ID == p.Rows[i-1].ID {
			r.Fail(errPrivateID)
		}
	}
	c.finishPage(p)
	var baseEnd int64
	if base.Page != nil {
		baseEnd = base.Page.EventsEnd
	}
	c.parsedEvents.ReadPrivate(r, c.world, tick, baseEnd)
	p.EventsEnd = c.parsedEvents.End
	return store.Version{Tick: tick, Serial: 1, Page: p}, base.Tick
}
