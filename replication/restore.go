package replication

import (
	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
)

// LastID is the newest ID that has been given out.
func (c *Capture) LastID() ecs.NetID { return c.lastID }

// RestoreLastID makes the next ID the one after last, as it was in a recording.
func (c *Capture) RestoreLastID(last ecs.NetID) { c.lastID = last }

// Restore gives e, which has [ecs.Networked], the ID that it had in a recording.
func (c *Capture) Restore(id ecs.NetID, e arche.Entity) { c.place(id, e) }
