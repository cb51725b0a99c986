package agones

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/archenet/archenet/lobby"
	"github.com/archenet/archenet/rooms"
)

const (
	healthInterval = time.Second
	// syncInterval is the time between two looks at the host, and so also between two tries of a call that fails.
	syncInterval  = 500 * time.Millisecond
	shutdownTries = 3
	// hungPatience is how long an abandoned room has to return before its server is replaced.
	hungPatience = time.Minute
)

var errTooFewRooms = errors.New("the server would refuse rooms that it is allocated")

// sidecar keeps the cluster's picture of a host true. It compares the two and writes what differs, so a call that
// fails needs no queue: the next look finds the same difference. It takes no lock that a tick waits for during a call.
type sidecar struct {
	rest   *restClient
	host   *rooms.Host
	config Config
	// id names this start of the server.
	id string

	counter roomCounter
	// written has the value of each label and annotation that the sidecar has taken.
	written  map[metadata]string
	listedAt time.Time
	// busyAt is when the server last had a room or expected one, or said that it was ready.
	busyAt time.Time
}

func newSidecar(rest *restClient, host *rooms.Host, config Config) *sidecar {
	s := &sidecar{
		rest: rest, host: host, config: config, id: rand.Text(),
		counter: roomCounter{arrivalTimeout: config.ArrivalTimeout}, written: map[metadata]string{},
	}
	if config.Tickets != nil {
		s.id = config.Tickets.Server()
	}
	return s
}

// gameServerStatus is the part of GET /gameserver that is needed.
type gameServerStatus struct {
	State   string
	Address string
	Ports   []struct {
		Name string
		Port int
	}
}

func (s *sidecar) status(ctx context.Context) (gameServerStatus, error) {
	var answer struct{ Status gameServerStatus }
	if err := s.rest.call(ctx, http.MethodGet, "/gameserver", nil, &answer); err != nil {
		return gameServerStatus{}, err
	}
	if answer.Status.Address == "" || len(answer.Status.Ports) == 0 {
		return gameServerStatus{}, errors.New("the sidecar gives no public address and port: check the fleet's ports")
	}
	return answer.Status, nil
}

func (s *sidecar) signal(ctx context.Context, path string) error {
	return s.rest.call(ctx, http.MethodPost, path, object{}, nil)
}

// reportHealth says that the server is healthy, for as long as the host's loop goes round.
func (s *sidecar) reportHealth(ctx context.Context) {
	for beats := uint64(0); sleep(ctx, healthInterval); {
		before := beats
		beats = s.host.Heartbeats()
		if beats != before {
			_ = s.signal(ctx, "/health") // the other loop reports a sidecar that fails
		}
	}
}

// drainIfHung drains the host if a room stays hung. Only the end of the process frees that room's memory and its core.
func (s *sidecar) drainIfHung(ctx context.Context) {
	for wellAt := time.Now(); sleep(ctx, healthInterval) && !s.host.Draining(); {
		hung := s.host.Stats().Hung
		if hung == 0 {
			wellAt = time.Now()
		}
		if time.Since(wellAt) >= hungPatience {
			s.config.Logger.Error("a room is still hung, so the server is draining", "hung", hung, "within", s.config.DrainTimeout)
			s.host.Drain(s.config.DrainTimeout)
		}
	}
}

// start waits for the sidecar, and makes the server ready. It gives up in silence if ctx ends.
func (s *sidecar) start(ctx context.Context) error {
	giveUp := time.Now().Add(s.config.StartTimeout)
	for tries := 0; ; tries++ {
		err := s.becomeReady(ctx)
		if err == nil || ctx.Err() != nil {
			return nil
		}
		if errors.Is(err, errTooFewRooms) {
			return err
		}
		if time.Now().After(giveUp) {
			return fmt.Errorf("agones: not ready after %v: %w", s.config.StartTimeout, err)
		}
		if tries == 0 {
			s.config.Logger.Info("waiting for the sidecar", "error", err)
		}
		sleep(ctx, syncInterval)
	}
}

func (s *sidecar) becomeReady(ctx context.Context) error {
	status, err := s.status(ctx)
	if err != nil {
		return err
	}
	if err := s.checkCapacity(ctx); err != nil {
		return err
	}
	// Writes are queued in order, so whoever allocates the server finds these.
	if err := s.publish(ctx, status); err != nil {
		return err
	}
	if err := s.signal(ctx, "/ready"); err != nil {
		return err
	}
	s.busyAt = time.Now()
	if s.config.OnReady != nil {
		s.config.OnReady(s.address(status))
	}
	return nil
}

// checkCapacity compares how many rooms the fleet may allocate on the server with how many the host can open.
func (s *sidecar) checkCapacity(ctx context.Context) error {
	counter, err := s.readCounter(ctx)
	switch most := s.host.MaxRooms(); {
	case err != nil:
		return err
	case most < counter.Capacity:
		return fmt.Errorf("agones: rooms.Config.MaxRooms is %d and the capacity of the fleet's counter %q is %d, so %w: make them the same",
			most, roomsCounter, counter.Capacity, errTooFewRooms)
	case most > counter.Capacity:
		s.config.Logger.Warn("the fleet's counter allows fewer rooms than the host could open", "capacity", counter.Capacity, "MaxRooms", most)
	}
	return nil
}

func (s *sidecar) keepUpToDate(ctx context.Context) {
	for isFailing := false; sleep(ctx, syncInterval); {
		status, err := s.status(ctx)
		if err == nil {
			err = errors.Join(s.publish(ctx, status), s.countRooms(ctx, status.State))
		}
		switch {
		case ctx.Err() != nil:
		case err != nil && !isFailing:
			s.config.Logger.Warn("the sidecar is failing, and matches go on", "error", err)
		case err == nil && isFailing:
			s.config.Logger.Info("the sidecar works again")
		}
		isFailing = err != nil
	}
}

// publish writes the labels and annotations that have changed. One that fails does not hold up the others.
func (s *sidecar) publish(ctx context.Context, status gameServerStatus) error {
	current := s.listing(status)
	listed, draining := current.String(), strconv.FormatBool(current.Draining)
	// Lobbies hear of a drain at once, and a list that was refused is tried again at once.
	isDue := time.Since(s.listedAt) >= s.config.ListInterval || draining != s.written[drainingLabel] || s.written[listingAnnotation] == ""
	labelErr := cmp.Or(s.write(ctx, drainingLabel, draining), s.write(ctx, idLabel, s.id))
	var listErr error
	if isDue && listed != s.written[listingAnnotation] {
		listErr = s.write(ctx, listingAnnotation, listed)
		if listErr == nil {
			s.listedAt = time.Now()
		}
	}
	return cmp.Or(labelErr, listErr, s.write(ctx, fingerprintAnnotation, s.fingerprint()))
}

// write sets a label or an annotation, unless it has that value.
func (s *sidecar) write(ctx context.Context, entry metadata, value string) error {
	if s.written[entry] == value {
		return nil
	}
	// A call that fails may still have been carried out, so the old value is no longer known.
	delete(s.written, entry)
	if err := s.rest.call(ctx, http.MethodPut, "/metadata/"+entry.kind, object{"key": entry.key, "value": value}, nil); err != nil {
		return err
	}
	s.written[entry] = value
	return nil
}

func (s *sidecar) listing(status gameServerStatus) listing {
	l := listing{ID: s.id, Address: s.address(status), RoomSize: s.host.RoomSize(), Draining: s.host.Draining()}
	for _, room := range s.host.Rooms() {
		l.Rooms = append(l.Rooms, lobby.Room{Name: room.Name, Players: room.Players, Free: room.Free})
	}
	if s.config.WebAddress != nil {
		ports := map[string]int{}
		for _, port := range status.Ports {
			ports[port.Name] = port.Port
		}
		l.WebAddress = s.config.WebAddress(status.Address, ports)
	}
	return l
}

// address is the host's, with the public host and port in place of those that it binds.
func (s *sidecar) address(status gameServerStatus) string {
	address := net.JoinHostPort(status.Address, strconv.Itoa(status.Ports[0].Port))
	return strings.TrimSuffix(address+"#"+s.fingerprint(), "#")
}

func (s *sidecar) fingerprint() string {
	_, fingerprint, _ := strings.Cut(s.host.Address(), "#")
	return fingerprint
}

// counterStatus is the part of the counter of rooms that is needed.
type counterStatus struct {
	Count    uint16 `json:"count,string"`
	Capacity int    `json:"capacity,string"`
}

func (s *sidecar) readCounter(ctx context.Context) (counter counterStatus, err error) {
	err = s.rest.call(ctx, http.MethodGet, counterPath, nil, &counter)
	return counter, err
}

// countRooms corrects the counter of rooms, and then the server's state.
func (s *sidecar) countRooms(ctx context.Context, state string) error {
	counter, err := s.readCounter(ctx)
	if err != nil {
		return err
	}
	stats := s.host.Stats()
	var ended int64
	for _, count := range stats.Ends {
		ended += count
	}
	// A room that hangs has ended, but still takes the space of one.
	open := min(int(stats.Opened-ended)+stats.Hung, counter.Capacity)
	change := s.counter.change(time.Now(), int(counter.Count), open, ended)
	if change != 0 {
		if err := s.rest.call(ctx, http.MethodPatch, counterPath, object{"countDiff": strconv.Itoa(change)}, nil); err != nil {
			return err
		}
	}
	return s.correctState(ctx, state, open, int(counter.Count)+change)
}

// correctState keeps a server Allocated while it has rooms, so that Agones does not stop it, and makes it Ready when it
// has long had none, so that the fleet can shrink or be updated.
func (s *sidecar) correctState(ctx context.Context, state string, open, counted int) error {
	if open > 0 || counted > 0 || state != "Allocated" {
		s.busyAt = time.Now()
	}
	switch {
	case state == "Ready" && open > 0:
		return s.signal(ctx, "/allocate")
	case time.Since(s.busyAt) >= s.config.ArrivalTimeout && !s.host.Draining():
		s.busyAt = time.Now()
		return s.signal(ctx, "/ready")
	}
	return nil
}

// shutDown has Agones remove the server. The sidecar may have been stopped first, so a failure is no error.
func (s *sidecar) shutDown(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, sidecarTimeout)
	defer cancel()
	err := s.signal(ctx, "/shutdown")
	for tries := 1; err != nil && tries < shutdownTries && sleep(ctx, syncInterval); tries++ {
		err = s.signal(ctx, "/shutdown")
	}
	if err != nil {
		s.config.Logger.Info("the sidecar was not told of the shutdown", "error", err)
	}
}
