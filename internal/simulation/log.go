package simulation

import (
	"cmp"
	"log/slog"
)

// Log is a logger that can also keep a mistake from being reported on every tick.
type Log struct {
	*slog.Logger
	reported map[string]bool
}

func newLog(logger *slog.Logger) *Log {
	return &Log{cmp.Or(logger, slog.New(slog.DiscardHandler)), map[string]bool{}}
}

// IsFirst reports whether this is the first call with key.
func (l *Log) IsFirst(key string) bool {
	if l.reported[key] {
		return false
	}
	l.reported[key] = true
	return true
}

// WarnOnce logs a message, unless it has been logged before.
func (l *Log) WarnOnce(message string, attributes ...any) {
	if l.IsFirst(message) {
		l.Warn(message, attributes...)
	}
}
