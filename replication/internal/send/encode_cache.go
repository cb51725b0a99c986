package send

// span is a block's bits among the sender's bodies.
type span struct{ at, bits int }

func (s span) end() int { return s.at + s.bits }

// encoding is a block's newest whole edition, coded against a base and this earlier edition.
type encoding struct {
	earlier *blockVersion
	body    span
	// others counts the sender's encodings up to and with the next against the same base. It is zero if there is none.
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
		s.cacheFirst(base, plan)
		return
	}
	tried := 0
	for e := &base.first; ; e, tried = &s.encodings[e.others-1], tried+1 {
		if e.earlier == plan.earlier {
			plan.body = e.body
			return
		}
		if e.others == 0 {
			break
		}
	}
	s.encodeAlone(plan)
	if tried < maxEncodings {
		s.encodings = append(s.encodings, encoding{plan.earlier, plan.body, base.first.others})
		base.first.others = len(s.encodings)
	}
}

func (s *Sender) encodeAlone(plan *blockPlan) { plan.body = s.writeBody(&s.bodies, plan) }
