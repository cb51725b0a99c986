package archenet

import (
	"crypto/subtle"
	"errors"
	"slices"
	"sync/atomic"
)

// maxExpulsions is how many dropped players can still be told why.
const maxExpulsions = 1024

// door is what admission remembers beyond its applicants.
type door struct {
	// asking counts the admission hooks that are running, whether or not anybody still waits for them.
	asking atomic.Int64
	// helloBytes is how much this Update has parsed.
	helloBytes int
	expulsions []expulsion
}

// expulsion is why a player was dropped, in case they missed the goodbye and try to resume.
type expulsion struct {
	secret secret
	end    *EndError
}

func (s *secret) equals(other *secret) bool { return subtle.ConstantTimeCompare(s[:], other[:]) == 1 }

// farewellFor is what a player whose stay ended with err is told if they try to resume.
func farewellFor(err error) *EndError {
	if errors.Is(err, ErrKicked) || isFault(err) {
		return faultOf(err)
	}
	return ended(ErrResumeExpired, "")
}

// remember keeps a leaver's end, unless they chose it or only ran out of time.
func (d *door) remember(player secret, err error) {
	end := farewellFor(err)
	if end.Cause == ErrResumeExpired {
		return
	}
	if len(d.expulsions) == maxExpulsions {
		d.expulsions = slices.Delete(d.expulsions, 0, 1)
	}
	d.expulsions = append(d.expulsions, expulsion{player, end})
}

// recall says why a secret no longer has a seat.
func (d *door) recall(player secret) *EndError {
	for _, e := range d.expulsions {
		if e.secret.equals(&player) {
			return e.end
		}
	}
	return ended(ErrResumeExpired, "")
}
