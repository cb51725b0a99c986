package rooms

import (
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/archenet/archenet"
)

// Store keeps each room's newest save, for the next process. Calls for one room come one at a time, and calls for
// different rooms may come at once. Under [Host.Run], no tick waits for one, but in a hand-over.
type Store interface {
	// Load returns every save, by the name of its room. [New] calls it.
	Load() (map[string]*archenet.Save, error)
	// Save replaces a room's save, whole or not at all.
	Save(room string, save *archenet.Save) error
	// Delete removes a room's save, if it has one.
	Delete(room string) error
}

// Directory returns a store with a file for each room. It makes the directory if need be, and leaves other files in it alone.
func Directory(path string) Store { return directory(path) }

type directory string

const filePrefix, fileSuffix = "room-", ".save"

// file has the name in hexadecimal, which is safe on every file system, even one that ignores case.
func (d directory) file(room string) string {
	return filepath.Join(string(d), filePrefix+hex.EncodeToString([]byte(room))+fileSuffix)
}

func (d directory) Load() (map[string]*archenet.Save, error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(string(d))
	if err != nil {
		return nil, err
	}
	saves := map[string]*archenet.Save{}
	for _, entry := range entries {
		name, err := hex.DecodeString(strings.TrimSuffix(strings.TrimPrefix(entry.Name(), filePrefix), fileSuffix))
		room := string(name)
		if err != nil || entry.Name() != filepath.Base(d.file(room)) {
			continue
		}
		saves[room], err = archenet.OpenSave(d.file(room))
		if err != nil {
			return nil, err
		}
	}
	return saves, nil
}

func (d directory) Save(room string, save *archenet.Save) error { return save.WriteFile(d.file(room)) }

func (d directory) Delete(room string) error {
	if err := os.Remove(d.file(room)); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

// restoreRooms adds a room for each save in the store, so that it is there before anybody resumes.
func (h *Host) restoreRooms() error {
	saves, err := h.config.Store.Load()
	if err != nil {
		return fmt.Errorf("rooms: loading the saved rooms: %w", err)
	}
	if len(saves) > h.config.MaxRooms {
		h.log.Warn("the store has more rooms than MaxRooms, so no new one opens until some have ended", "rooms", len(saves))
	}
	for _, name := range slices.Sorted(maps.Keys(saves)) {
		if err := CheckName(name); err != nil {
			return fmt.Errorf("rooms: loading the saved rooms: %w", err)
		}
		r := h.addRoom(name, netip.Prefix{})
		r.Config.Restore, r.firstWait = saves[name], h.config.EmptyTimeout
		r.saver.isStale = true
	}
	return nil
}

// saver is a room's use of the store.
type saver struct {
	// savedAt is when the last save was taken, or the room's first update.
	savedAt time.Time
	// isStale is whether the store may hold a hand-over that the room has run on from, which must not be restored as one.
	isStale bool
	// last is the newest call of the store, or nil.
	last *storeCall
}

// storeCall is one call of the store. err is set when done is closed.
type storeCall struct {
	done chan struct{}
	err  error
}

// callStore makes a call once the room's earlier ones have returned. Only on virtual time does it wait.
func (r *Room) callStore(call func(Store) error) *storeCall {
	previous, c := r.saver.last, &storeCall{done: make(chan struct{})}
	r.saver.last = c
	run := func() {
		defer func() {
			if cause := recover(); cause != nil {
				c.err = fmt.Errorf("the store panicked: %v", cause)
			}
			if c.err != nil {
				r.log.Error("the store of saves failed", "error", c.err)
			}
			close(c.done)
		}()
		if previous != nil {
			<-previous.done
		}
		c.err = call(r.host.config.Store)
	}
	if r.isInline {
		run()
	} else {
		go run()
	}
	return c
}

func (r *Room) store(save *archenet.Save) *storeCall {
	return r.callStore(func(s Store) error { return s.Save(r.name, save) })
}

func (r *Room) deleteSave() *storeCall {
	return r.callStore(func(s Store) error { return s.Delete(r.name) })
}

// saveIfDue never waits for the store. While that is behind, no save is taken.
func (r *Room) saveIfDue(now time.Time) {
	s, config := &r.saver, &r.host.config
	// A room that was abandoned may have lost its name to another.
	if config.Store == nil || r.isStopped() || s.last != nil && !isClosed(s.last.done) {
		return
	}
	if s.savedAt.IsZero() {
		s.savedAt = now
	}
	isPeriodic := config.SavePeriod > 0
	switch {
	case isPeriodic && (s.isStale || now.Sub(s.savedAt).Abs() >= config.SavePeriod):
		s.savedAt = now
		if save, err := r.server.Save(); err == nil {
			r.store(save)
		} else if !errors.Is(err, archenet.ErrShutdown) {
			r.log.Error("the room could not be saved", "error", err)
		}
	case s.isStale:
		r.deleteSave()
	}
	s.isStale = false
}
