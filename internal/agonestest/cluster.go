// Package agonestest stands in for Agones in tests: a sidecar for each server, and the two calls of the Kubernetes API
// that a lobby makes. Each is an http.Handler. Serve it on a port that the system picks, or on virtual time call it with [Direct].
//
// It keeps the habits that a client can get wrong. A sidecar's integers are strings and the API's are numbers. A
// sidecar refuses with 500, and queues its writes. An allocation that finds nothing is a 201, and is batched.
// It shares no type with package agones, so that a wrong name on one side is not also wrong on the other.
package agonestest

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"
)

// The API knows one namespace, and takes one token.
const (
	Namespace = "games"
	Token     = "the-service-account"
)

// Cluster is the API and its game servers. Any goroutine may use it.
type Cluster struct {
	// API is the Kubernetes API.
	API http.Handler
	Faults

	timing Timing

	// mu guards what follows, and every server's state.
	mu      sync.Mutex
	servers []*GameServer
	// contention is how many of the next allocations collide, and overbooking how many do not see a full counter.
	contention, overbooking int
}

// Timing is how slow a cluster is. The zero value does everything at once, and never finds a server unhealthy.
type Timing struct {
	// Batch is how long an allocation takes, and Queue how long a sidecar's write takes to be seen.
	Batch, Queue time.Duration
	// Health is how long after its last health call a server is unhealthy.
	Health time.Duration
}

// New returns a cluster with no servers.
func New(timing Timing) *Cluster {
	c := &Cluster{timing: timing}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /apis/agones.dev/v1/namespaces/"+Namespace+"/gameservers", authorized(c.list))
	mux.HandleFunc("POST /apis/allocation.agones.dev/v1/namespaces/"+Namespace+"/gameserverallocations", authorized(c.allocate))
	c.API = c.Faults.before(mux)
	return c
}

// Contend makes the next allocations end in "Contention".
func (c *Cluster) Contend(allocations int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.contention = allocations
}

// Overbook makes the next allocations take every counter to have space, as one that is out of date would.
func (c *Cluster) Overbook(allocations int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.overbooking = allocations
}

// GameServer is one server of a fleet, and its sidecar.
type GameServer struct {
	Sidecar http.Handler
	Faults

	cluster *Cluster
	name    string
	status  Status
	queue   []queuedWrite
}

// Status is what the cluster knows of a server.
type Status struct {
	State               string
	Port                int
	Labels, Annotations map[string]string
	// Rooms and Capacity are the counter of rooms.
	Rooms, Capacity int
	LastHealth      time.Time
}

type queuedWrite struct {
	due   time.Time
	apply func(*Status)
}

// Add adds a server whose public address is 127.0.0.1 and port.
func (c *Cluster) Add(fleet, name string, port, capacity int) *GameServer {
	s := &GameServer{cluster: c, name: name, status: Status{
		State: "Scheduled", Port: port, Capacity: capacity,
		Labels: map[string]string{"agones.dev/fleet": fleet}, Annotations: map[string]string{},
	}}
	s.Sidecar = s.Faults.before(s.routes())
	c.mu.Lock()
	defer c.mu.Unlock()
	c.servers = append(c.servers, s)
	return s
}

// Status returns a copy of the server's status.
func (s *GameServer) Status() (status Status) {
	s.Edit(func(current *Status) {
		status = *current
		status.Labels, status.Annotations = maps.Clone(current.Labels), maps.Clone(current.Annotations)
	})
	return status
}

// Edit changes the server's status at once, as another part of the cluster might.
func (s *GameServer) Edit(edit func(*Status)) {
	s.cluster.mu.Lock()
	defer s.cluster.mu.Unlock()
	edit(s.current())
}

// current applies the writes that are due and checks the server's health. The cluster must be locked.
func (s *GameServer) current() *Status {
	for len(s.queue) > 0 && !time.Now().Before(s.queue[0].due) {
		s.queue[0].apply(&s.status)
		s.queue = s.queue[1:]
	}
	limit, last := s.cluster.timing.Health, s.status.LastHealth
	if limit > 0 && !last.IsZero() && time.Since(last) > limit && s.status.State != "Shutdown" {
		s.status.State = "Unhealthy"
	}
	return &s.status
}

// Faults makes a sidecar or the API misbehave, and records what it is asked.
type Faults struct {
	mu    sync.Mutex
	fault http.HandlerFunc
	calls []string
}

// Fail answers every call with fault, such as [Hang], until it is called with nil.
func (f *Faults) Fail(fault http.HandlerFunc) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.fault = fault
}

// Calls returns the method and path of each call so far.
func (f *Faults) Calls() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.calls)
}

func (f *Faults) before(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		fault := f.fault
		f.calls = append(f.calls, r.Method+" "+r.URL.Path)
		f.mu.Unlock()
		if fault != nil {
			fault(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

// Hang never answers.
func Hang(_ http.ResponseWriter, r *http.Request) {
	// A server notices that its caller has gone only once the body has been read.
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

// HangUp closes the connection, as if nothing listened.
func HangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// Refuse answers with a status and a message.
func Refuse(status int, message string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { refuse(w, status, message) }
}

type object = map[string]any

func refuse(w http.ResponseWriter, status int, message string) {
	reply(w, status, object{"code": 2, "message": message})
}

func reply(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the caller may have gone
}

// decode reads a body that has only the fields of into.
func decode(r *http.Request, into any) error {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}
