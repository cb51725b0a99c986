package lobby

import (
	"cmp"
	"net/http"
	"sync"
	"time"

	"github.com/archenet/archenet/internal/ratelimit"
)

// maxCallers bounds each generation of a limiter.
const maxCallers = 100_000

// limiter gives each caller so many of something a minute, which may all be taken at once.
type limiter struct {
	rate ratelimit.Rate
	// what is in the refusal.
	what string

	mu sync.Mutex
	// A bucket that is left alone for a minute is full, and so need not be kept. Each minute, recent becomes older.
	recent, older map[string]*ratelimit.Bucket
	turned        time.Time
}

func newLimiter(perMinute int, what string) *limiter {
	return &limiter{rate: ratelimit.Rate{PerSecond: float64(perMinute) / 60, Burst: float64(perMinute)}, what: what}
}

func (l *limiter) take(caller string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	bucket := l.bucket(now, caller)
	if bucket.Allow(now, l.rate) {
		return nil
	}
	seconds := (1 - bucket.Tokens(now, l.rate)) / l.rate.PerSecond
	return &refusal{status: http.StatusTooManyRequests, reason: "too many " + l.what, retryAfter: time.Duration(seconds * float64(time.Second))}
}

func (l *limiter) giveBack(caller string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.bucket(time.Now(), caller).Take(-1)
}

func (l *limiter) bucket(now time.Time, caller string) *ratelimit.Bucket {
	if now.Sub(l.turned) >= time.Minute || len(l.recent) >= maxCallers {
		l.recent, l.older, l.turned = map[string]*ratelimit.Bucket{}, l.recent, now
	}
	bucket := cmp.Or(l.recent[caller], l.older[caller], new(ratelimit.Bucket))
	l.recent[caller] = bucket
	return bucket
}

// allowance is the limits that one caller is under, for one kind of thing.
type allowance []share

type share struct {
	limiter *limiter
	caller  string
}

// take takes one from every limit, or from none.
func (a allowance) take() error {
	for i, s := range a {
		if err := s.limiter.take(s.caller); err != nil {
			a[:i].giveBack()
			return err
		}
	}
	return nil
}

func (a allowance) giveBack() {
	for _, s := range a {
		s.limiter.giveBack(s.caller)
	}
}
