package agones

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/archenet/archenet/lobby"
)

const (
	fleetLabel = "agones.dev/fleet"
	// apiTries bounds the calls for one answer. The pause between two is from one to two times apiPause.
	apiTries = 3
	apiPause = 100 * time.Millisecond
)

var errNoneFree = errors.New("no server of the fleet has space for a room")

// Fleet is the servers of one Agones fleet, each of which calls [Run]. It is a [lobby.Servers], and any goroutine may use it.
type Fleet struct {
	name, namespace string
	api             *restClient
}

// List returns the servers that are Ready or Allocated, with their rooms.
func (f *Fleet) List(ctx context.Context) ([]lobby.Server, error) {
	path := "/apis/agones.dev/v1/namespaces/" + f.namespace + "/gameservers?labelSelector=" + url.QueryEscape(fleetLabel+"="+f.name)
	var list struct {
		Items []struct {
			Metadata struct{ Annotations map[string]string }
			Status   struct{ State string }
		}
	}
	if err := retry(ctx, func() error { return f.api.call(ctx, http.MethodGet, path, nil, &list) }); err != nil {
		return nil, fmt.Errorf("agones: listing fleet %s: %w", f.name, err)
	}
	var servers []lobby.Server
	for _, item := range list.Items {
		if item.Status.State != "Ready" && item.Status.State != "Allocated" {
			continue
		}
		// One server's bad list must not hide the others'. Open reports it, if it is ever chosen.
		if server, err := parseListing(item.Metadata.Annotations); err == nil {
			servers = append(servers, server)
		}
	}
	return servers, nil
}

// Open allocates a room, if it can on a server that has rooms already. The room opens when its first player brings
// a ticket for it, and the server gives the allocation back if none does.
func (f *Fleet) Open(ctx context.Context, _ string, avoid []string) (server lobby.Server, err error) {
	path := "/apis/allocation.agones.dev/v1/namespaces/" + f.namespace + "/gameserverallocations"
	err = retry(ctx, func() error {
		var answer struct {
			Status struct {
				State, GameServerName string
				Metadata              struct{ Annotations map[string]string }
			}
		}
		if err := f.api.call(ctx, http.MethodPost, path, f.allocation(avoid), &answer); err != nil {
			return err
		}
		status := answer.Status
		if status.State == "UnAllocated" {
			return errNoneFree
		}
		if status.State != "Allocated" {
			return fmt.Errorf("the allocation ended in %.40q", status.State)
		}
		server, err = parseListing(status.Metadata.Annotations)
		if err != nil {
			return fmt.Errorf("server %.253q: %w", status.GameServerName, err)
		}
		return nil
	})
	if err != nil {
		return lobby.Server{}, fmt.Errorf("agones: allocating in fleet %s: %w", f.name, err)
	}
	return server, nil
}

func (f *Fleet) allocation(avoid []string) object {
	// What cannot be a label is no server's ID, and would have the API refuse the request.
	avoid = slices.DeleteFunc(slices.Clone(avoid), func(id string) bool { return !labelValue.MatchString(id) })
	exclusions := []object{{"key": drainingLabel.stored(), "operator": "NotIn", "values": []string{"true"}}}
	if len(avoid) > 0 {
		exclusions = append(exclusions, object{"key": idLabel.stored(), "operator": "NotIn", "values": avoid})
	}
	var selectors []object
	for _, state := range []string{"Allocated", "Ready"} {
		selectors = append(selectors, object{
			"gameServerState": state, "matchLabels": object{fleetLabel: f.name}, "matchExpressions": exclusions,
			"counters": object{roomsCounter: object{"minAvailable": 1}},
		})
	}
	return object{
		"apiVersion": "allocation.agones.dev/v1", "kind": "GameServerAllocation",
		"spec": object{"selectors": selectors, "counters": object{roomsCounter: object{"action": "Increment", "amount": 1}}},
	}
}

// retry calls try again, a few times, after a failure that may pass.
func retry(ctx context.Context, try func() error) error {
	err := try()
	for tries := 1; tries < apiTries && mayPass(err) && sleep(ctx, apiPause+rand.N(apiPause)); tries++ {
		err = try()
	}
	return err
}

func mayPass(err error) bool {
	var refused *statusError
	if errors.As(err, &refused) {
		return refused.status >= http.StatusInternalServerError || refused.status == http.StatusTooManyRequests
	}
	return err != nil && !errors.Is(err, errNoneFree)
}
