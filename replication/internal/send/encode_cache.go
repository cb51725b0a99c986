package send

// span locates an encoded block in Sender.bodies, in bits.
type span struct{ at, bits int }

// encoding is a block's newest whole version, coded against a baseline and the earlier ones in past.
type encoding struct {
	past [2]*blockVersion
	body span
	// others links to the next encoding against the same baseline: its index in Sender.encodings plus one, or zero for none.
	others int
}

// maxEncodings bounds the search for an encoding to share.
const maxEncodings = 32

// encode gives the plan its body, which is another client's if that one needed the same.
func (s *Sender) encode(plan *blockPlan) {
	if plan.source == nil || plan.now != s.wholes[plan.source.Index] || plan.peerBlock.hasOlder {
		s.encodeAlone(plan)
		return
	}
	base := plan.base
	if base == nil {
		base = &s.noBaselines[plan.source.Index]
	}
	if base.encodedAt != s.sends {
		s.encodeAlone(plan)
		base.encodedAt, base.first = s.sends, encoding{past: plan.past, body: plan.body}
		return
	}
	tried := 0
	for e := &base.first; ; e, tried = &s.encodings[e.others-1], tried+1 {
		if e.past == plan.past {
			plan.body = e.body
			return
		}
		if e.others == 0 {
			break
		}
	}
	s.encodeAlone(plan)
	if tried < maxEncodings {
		s.encodings = append(s.encodings, encoding{plan.past, plan.body, base.first.others})
		base.first.others = len(s.encodings)
	}
}

func (s *Sender) encodeAlone(plan *blockPlan) {
	start := s.bodies.BitLen()
	s.rows.Write(&s.bodies, s.blockOf(plan))
	plan.body = span{start, s.bodies.BitLen() - start}
}
