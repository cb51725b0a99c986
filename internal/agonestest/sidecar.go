package agonestest

import (
	"net/http"
	"regexp"
	"strconv"
	"time"
)

const sidecarPrefix = "agones.dev/sdk-"

// labelValue is what Kubernetes allows in one.
var labelValue = regexp.MustCompile(`^([[:alnum:]]([\w.-]{0,61}[[:alnum:]])?)?$`)

func (s *GameServer) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /ready", s.signal(func() {
		s.enqueue(0, moveTo("RequestReady"))
		s.enqueue(s.cluster.timing.Queue, moveTo("Ready"))
	}))
	mux.HandleFunc("POST /allocate", s.signal(func() { s.enqueue(s.cluster.timing.Queue, moveTo("Allocated")) }))
	mux.HandleFunc("POST /shutdown", s.signal(func() { s.enqueue(s.cluster.timing.Queue, moveTo("Shutdown")) }))
	mux.HandleFunc("POST /health", s.signal(func() { s.status.LastHealth = time.Now() }))
	mux.HandleFunc("PUT /metadata/{kind}", s.setMetadata)
	mux.HandleFunc("GET /gameserver", s.describe)
	mux.HandleFunc("GET /v1beta1/counters/{name}", s.counter)
	mux.HandleFunc("PATCH /v1beta1/counters/{name}", s.counter)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.Edit(func(*Status) { mux.ServeHTTP(w, r) })
	})
}

func (s *GameServer) enqueue(delay time.Duration, apply func(*Status)) {
	s.queue = append(s.queue, queuedWrite{time.Now().Add(delay), apply})
}

// moveTo changes the state of a server that has not ended.
func moveTo(state string) func(*Status) {
	return func(status *Status) {
		if status.State != "Unhealthy" && status.State != "Shutdown" {
			status.State = state
		}
	}
}

// signal handles a call whose body must be {}.
func (s *GameServer) signal(act func()) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := decode(r, new(struct{})); err != nil {
			refuse(w, http.StatusBadRequest, err.Error())
			return
		}
		act()
		reply(w, http.StatusOK, object{})
	}
}

func (s *GameServer) setMetadata(w http.ResponseWriter, r *http.Request) {
	var pair struct{ Key, Value string }
	err := decode(r, &pair)
	switch kind := r.PathValue("kind"); {
	case err != nil:
		refuse(w, http.StatusBadRequest, err.Error())
		return
	case kind == "annotation":
		s.enqueue(s.cluster.timing.Queue, func(status *Status) { status.Annotations[sidecarPrefix+pair.Key] = pair.Value })
	case kind != "label":
		http.NotFound(w, r)
		return
	case labelValue.MatchString(pair.Value):
		// A label that is not valid fails in the queue, so its caller never hears of that.
		s.enqueue(s.cluster.timing.Queue, func(status *Status) { status.Labels[sidecarPrefix+pair.Key] = pair.Value })
	}
	reply(w, http.StatusOK, object{})
}

func (s *GameServer) describe(w http.ResponseWriter, _ *http.Request) {
	reply(w, http.StatusOK, object{
		"object_meta": object{
			"name": s.name, "namespace": Namespace, "deletion_timestamp": "0", "annotations": s.status.Annotations, "labels": s.status.Labels,
		},
		"spec": object{"health": object{"disabled": false, "period_seconds": 5, "failure_threshold": 3, "initial_delay_seconds": 5}},
		"status": object{
			"state": s.status.State, "address": "127.0.0.1", "addresses": []object{}, "ports": s.ports(), "players": nil, "lists": object{},
			"counters": object{"rooms": object{"count": strconv.Itoa(s.status.Rooms), "capacity": strconv.Itoa(s.status.Capacity)}},
		},
	})
}

func (s *GameServer) ports() []object { return []object{{"name": "default", "port": s.status.Port}} }

func (s *GameServer) counter(w http.ResponseWriter, r *http.Request) {
	if name := r.PathValue("name"); name != "rooms" {
		refuse(w, http.StatusInternalServerError, name+" counter not found")
		return
	}
	var change struct {
		CountDiff int `json:"countDiff,string"`
	}
	if r.Method == http.MethodPatch {
		if err := decode(r, &change); err != nil {
			refuse(w, http.StatusBadRequest, err.Error())
			return
		}
	}
	count := s.status.Rooms + change.CountDiff
	if count < 0 || count > s.status.Capacity {
		refuse(w, http.StatusInternalServerError, "out of range. Count must be within range [0,Capacity]")
		return
	}
	s.status.Rooms = count
	reply(w, http.StatusOK, object{"name": "rooms", "count": strconv.Itoa(count), "capacity": strconv.Itoa(s.status.Capacity)})
}
