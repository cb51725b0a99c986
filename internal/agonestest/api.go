package agonestest

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

func authorized(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+Token {
			refuse(w, http.StatusUnauthorized, "Unauthorized")
			return
		}
		next(w, r)
	}
}

func (c *Cluster) list(w http.ResponseWriter, r *http.Request) {
	key, value, _ := strings.Cut(r.URL.Query().Get("labelSelector"), "=")
	c.mu.Lock()
	defer c.mu.Unlock()
	items := []object{}
	for _, s := range c.servers {
		status := s.current()
		if status.Labels[key] != value {
			continue
		}
		items = append(items, object{
			"metadata": object{"name": s.name, "labels": status.Labels, "annotations": status.Annotations},
			"status": object{
				"state": status.State, "address": "127.0.0.1", "ports": s.ports(),
				"counters": object{"rooms": object{"count": status.Rooms, "capacity": status.Capacity}},
			},
		})
	}
	reply(w, http.StatusOK, object{"apiVersion": "agones.dev/v1", "kind": "GameServerList", "items": items})
}

type allocation struct {
	APIVersion, Kind string
	Spec             struct {
		Selectors []selector
		Counters  map[string]struct {
			Action string
			Amount int
		}
	}
}

type selector struct {
	MatchLabels      map[string]string
	MatchExpressions []expression
	GameServerState  string
	Counters         map[string]struct{ MinAvailable int }
}

type expression struct {
	Key, Operator string
	Values        []string
}

func (a allocation) check() error {
	if a.APIVersion != "allocation.agones.dev/v1" || a.Kind != "GameServerAllocation" {
		return errors.New("the body is not a GameServerAllocation")
	}
	for _, s := range a.Spec.Selectors {
		if !slices.Contains([]string{"", "Ready", "Allocated"}, s.GameServerState) {
			return errors.New("gameServerState must be Allocated or Ready")
		}
		for _, e := range s.MatchExpressions {
			isInvalid := func(value string) bool { return !labelValue.MatchString(value) }
			if e.Operator != "In" && e.Operator != "NotIn" || len(e.Values) == 0 || slices.ContainsFunc(e.Values, isInvalid) {
				return fmt.Errorf("the expression %v is not valid", e)
			}
		}
	}
	return nil
}

func (s selector) matches(status *Status, seesCounter bool) bool {
	for key, value := range s.MatchLabels {
		if status.Labels[key] != value {
			return false
		}
	}
	for _, e := range s.MatchExpressions {
		value, isSet := status.Labels[e.Key]
		if isIn := isSet && slices.Contains(e.Values, value); isIn != (e.Operator == "In") {
			return false
		}
	}
	for name, counter := range s.Counters {
		if name != "rooms" || seesCounter && status.Capacity-status.Rooms < counter.MinAvailable {
			return false
		}
	}
	return status.State == cmp.Or(s.GameServerState, "Ready")
}

func (c *Cluster) allocate(w http.ResponseWriter, r *http.Request) {
	var request allocation
	if err := cmp.Or(decode(r, &request), request.check()); err != nil {
		refuse(w, http.StatusUnprocessableEntity, err.Error())
		return
	}
	time.Sleep(c.timing.Batch)
	c.mu.Lock()
	defer c.mu.Unlock()
	reply(w, http.StatusCreated, object{"apiVersion": request.APIVersion, "kind": request.Kind, "status": c.choose(request)})
}

// choose allocates the first server that matches the earliest selector, and returns the allocation's status.
func (c *Cluster) choose(request allocation) object {
	if c.contention > 0 {
		c.contention--
		return object{"state": "Contention", "gameServerName": ""}
	}
	seesCounter := c.overbooking == 0
	c.overbooking = max(0, c.overbooking-1)
	for _, selector := range request.Spec.Selectors {
		for _, s := range c.servers {
			status := s.current()
			if !selector.matches(status, seesCounter) {
				continue
			}
			status.State = "Allocated"
			if change := request.Spec.Counters["rooms"]; change.Action == "Increment" {
				status.Rooms = min(status.Capacity, status.Rooms+change.Amount)
			}
			return object{
				"state": "Allocated", "gameServerName": s.name, "address": "127.0.0.1", "ports": s.ports(),
				"metadata": object{"labels": status.Labels, "annotations": status.Annotations},
			}
		}
	}
	return object{"state": "UnAllocated", "gameServerName": ""}
}
