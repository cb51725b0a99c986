package match

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
)

// SaveInterval is the most that a crash loses, beside the time that a save takes to write.
const SaveInterval = 2 * time.Second

// stateFile keeps one server's match in a file.
type stateFile struct {
	path    string
	log     *slog.Logger
	savedAt time.Time
	// writing is full while a save is being written, and guards isFailing.
	writing   chan struct{}
	isFailing bool
}

// openState returns the file, and has config restore its match if it has one.
func openState(path string, config *archenet.ServerConfig) (*stateFile, error) {
	saved, err := archenet.OpenSave(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, cannotRestore(err)
	}
	config.Restore = saved
	return &stateFile{path: path, log: cmp.Or(config.Logger, slog.New(slog.DiscardHandler)), writing: make(chan struct{}, 1)}, nil
}

func cannotRestore(err error) error {
	return fmt.Errorf("cannot restore the match: %w; move the file away to start a new one", err)
}

// saveIfDue takes a save every few seconds, and writes it in the background. A slow disk makes them rarer.
func (f *stateFile) saveIfDue(now time.Time, take func() (*archenet.Save, error)) {
	if now.Sub(f.savedAt) < SaveInterval {
		return
	}
	select {
	case f.writing <- struct{}{}:
	default:
		return
	}
	f.savedAt = now
	saved, err := take()
	go func() {
		defer func() { <-f.writing }()
		if err == nil {
			err = saved.WriteFile(f.path)
		}
		if err != nil && !f.isFailing {
			f.log.Error("saves are failing, and the match goes on", "error", err)
		} else if err == nil && f.isFailing {
			f.log.Info("saves work again")
		}
		f.isFailing = err != nil
	}()
}

// write is the last word: it waits for a save that is still being written.
func (f *stateFile) write(saved *archenet.Save) error {
	f.writing <- struct{}{}
	defer func() { <-f.writing }()
	return saved.WriteFile(f.path)
}

// handOver reports whether the match has been handed over. If not, it goes on.
func (m *Match[I]) handOver() bool {
	err := m.Server.HandOver(m.state.write)
	if m.Server.Err() == nil {
		m.state.log.Error("the match goes on", "error", err)
		return false
	}
	m.state.log.Info("the match was handed over", "file", m.state.path)
	return true
}

// saveWithoutPlayers saves the match as it will be after the goodbyes, so that the next start waits for nobody.
// They leave a copy of it, since a kick is no goodbye.
func (m *Match[I]) saveWithoutPlayers() error {
	saved, err := m.Server.Save()
	if err != nil {
		return err
	}
	world := ecs.NewWorld()
	emptied, err := archenet.NewServer(m.Game, &world, archenet.ServerConfig{Restore: saved, MaxPlayers: m.config.Server.MaxPlayers})
	if err != nil {
		return err
	}
	defer emptied.Close()
	m.description.Open(emptied, &world)
	for _, p := range emptied.Players() {
		emptied.Kick(p, "")
	}
	saved, err = emptied.Save()
	if err != nil {
		return err
	}
	return m.state.write(saved)
}

// botAccounts gives the server's own bots an account each, so that those of the next process take their places over.
type botAccounts struct {
	secret  string
	byToken map[string]string
}

func newBotAccounts(bots int) *botAccounts {
	a := &botAccounts{secret: rand.Text(), byToken: map[string]string{}}
	for number := 1; number <= bots; number++ {
		a.byToken[a.token(number)] = fmt.Sprint("bot ", number)
	}
	return a
}

func (a *botAccounts) token(number int) string { return fmt.Sprint(a.secret, number) }

// signIn lets everybody else in as a guest.
func (a *botAccounts) signIn(_ context.Context, who archenet.Applicant) (archenet.Admission, error) {
	return archenet.Admission{Account: a.byToken[string(who.Token)]}, nil
}

// dismissSpareBots frees the restored places of bots that this process does not run.
func (m *Match[I]) dismissSpareBots() {
	running := slices.Collect(maps.Values(m.accounts.byToken))
	for _, p := range m.Server.Players() {
		if account := m.Server.AccountOf(p); account != "" && !slices.Contains(running, account) {
			m.Server.Kick(p, "the server runs fewer bots now")
		}
	}
}
