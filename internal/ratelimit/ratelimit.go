// Package ratelimit is a token bucket. It reads no clock: the caller passes the time.
package ratelimit

import "time"

// Rate is how fast a bucket refills, and how much it holds.
type Rate struct {
	// PerSecond is how many tokens come back each second.
	PerSecond float64
	// Burst is how many tokens a full bucket holds.
	Burst float64
}

// Bucket is a token bucket. The zero value is full. It does not store its [Rate], so it needs no constructor.
type Bucket struct {
	spent    float64 // tokens that have been taken and have not yet come back
	refilled time.Time
}

// Allow takes one token if there is one, and reports whether there was.
func (b *Bucket) Allow(now time.Time, rate Rate) bool {
	if b.Tokens(now, rate) < 1 {
		return false
	}
	b.Take(1)
	return true
}

// Tokens refills the bucket up to now, and returns how many tokens it holds. That is negative while it is in debt.
// A time that is earlier than the last one refills nothing.
func (b *Bucket) Tokens(now time.Time, rate Rate) float64 {
	if elapsed := now.Sub(b.refilled); elapsed > 0 {
		b.spent = max(0, b.spent-elapsed.Seconds()*rate.PerSecond)
		b.refilled = now
	}
	return rate.Burst - b.spent
}

// Take removes tokens, and goes into debt if there are too few. Call [Bucket.Tokens] first, to bring the bucket up to date.
func (b *Bucket) Take(tokens float64) { b.spent += tokens }
