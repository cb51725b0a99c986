package send

// outbox holds the packets that an encoder has written, until the sender's own goroutine hands them to the outlets.
type outbox struct {
	bytes   []byte
	packets []outgoing
}

type outgoing struct {
	from, to int
	onStream bool
}

func (o *outbox) reset() { o.bytes, o.packets = o.bytes[:0], o.packets[:0] }

// add adds a packet of a header and a body, and returns its size.
func (o *outbox) add(header, body []byte, onStream bool) int {
	from := len(o.bytes)
	o.bytes = append(append(o.bytes, header...), body...)
	o.packets = append(o.packets, outgoing{from, len(o.bytes), onStream})
	return len(o.bytes) - from
}

// deliver hands the peer's packets of this snapshot to its outlet.
func (p *Peer) deliver() {
	if p.outbox == nil {
		return
	}
	for _, packet := range p.outbox.packets[p.firstPacket:p.endPacket] {
		if bytes := p.outbox.bytes[packet.from:packet.to:packet.to]; packet.onStream {
			p.outlet.SendStream(bytes)
		} else {
			p.outlet.SendDatagram(bytes)
		}
	}
	p.outbox = nil
}
