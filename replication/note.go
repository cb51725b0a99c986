package replication

// Note returns the note of the newest private section, and its tick. It is valid until the next packet is received.
func (c *Receiver) Note() (note []byte, tick int64) { return c.note, c.private.newest().tick }
