package fleet

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
	"github.com/archenet/archenet/internal/agonestest"
	"github.com/archenet/archenet/lobby"
)

func TestTheManifestsOpenThePortsThatTheProgramsListenOn(t *testing.T) {
	m := readManifests(t)
	game := m.fleet.Spec.Template.Spec.Ports[0]
	assert.Equal(t, fmt.Sprint(":", game.ContainerPort), m.serverPod().container().Args.value(t, "listen"))
	assert.Equal(t, "UDP", game.Protocol)

	container := m.lobbyPod().container()
	web := container.Ports[0]
	assert.Equal(t, fmt.Sprint(":", web.ContainerPort), container.Args.value(t, "listen"))
	assert.Equal(t, "TCP", web.Protocol)
	assert.Equal(t, web.Name, container.ReadinessProbe.TCPSocket.Port)
	assert.Equal(t, web.Name, m.service.Spec.Ports[0].TargetPort)
}

func TestTheManifestsNameEachOther(t *testing.T) {
	m := readManifests(t)
	assert.Equal(t, m.fleet.Metadata.Name, m.autoscaler.Spec.FleetName)
	assert.Equal(t, m.fleet.Metadata.Name, m.lobbyPod().container().Args.value(t, "fleet"))

	assert.Equal(t, m.account.Metadata.Name, m.lobbyPod().Spec.ServiceAccountName)
	assert.Equal(t, []reference{{Kind: "ServiceAccount", Name: m.account.Metadata.Name}}, m.binding.Subjects)
	assert.Equal(t, reference{"rbac.authorization.k8s.io", "Role", m.role.Metadata.Name}, m.binding.RoleRef)

	labels := m.lobbyPod().Metadata.Labels
	assert.NotEmpty(t, labels)
	assert.Equal(t, labels, m.lobby.Spec.Selector.MatchLabels)
	assert.Equal(t, labels, m.service.Spec.Selector)
}

func TestTheFleetsLimitsAreTheServers(t *testing.T) {
	m := readManifests(t)
	args := m.serverPod().container().Args
	assert.Equal(t, args.value(t, "rooms"), strconv.Itoa(m.fleet.Spec.Template.Spec.Counters["rooms"].Capacity))
	drain, err := time.ParseDuration(args.value(t, "drain"))
	require.NoError(t, err)
	assert.Less(t, drain.Seconds()+10, float64(m.serverPod().Spec.GraceSeconds))

	buffer := m.autoscaler.Spec.Policy.Buffer
	assert.Equal(t, "Buffer", m.autoscaler.Spec.Policy.Type)
	assert.IsNonDecreasing(t, []int{1, buffer.BufferSize, buffer.MinReplicas, m.fleet.Spec.Replicas, buffer.MaxReplicas})
}

func TestEachPodHasOnlyItsHalfOfTheKeyThatTheGuideMakes(t *testing.T) {
	m := readManifests(t)
	server, lobby := m.serverPod(), m.lobbyPod()
	assert.Equal(t, map[string]string{server.container().Args.value(t, "ticket-keys"): "arena-tickets/public.pem"}, server.secrets())
	assert.Equal(t, map[string]string{lobby.container().Args.value(t, "ticket-key"): "arena-tickets/private.pem"}, lobby.secrets())
	assert.Contains(t, readFile(t, root+"/docs/fleet.md"), "create secret generic arena-tickets --from-file=private.pem --from-file=public.pem")
}

func TestTheImageIsTheProgramThatTheseTestsRun(t *testing.T) {
	m, dockerfile := readManifests(t), readFile(t, root+"/deploy/Dockerfile")
	for _, p := range []pod{m.serverPod(), m.lobbyPod()} {
		assert.Contains(t, dockerfile, "-t "+p.container().Image+" ")
	}
	version := regexp.MustCompile(`(?m)^go (\d+\.\d+)`).FindStringSubmatch(readFile(t, root+"/go.work"))[1]
	for _, line := range []string{"FROM golang:" + version + " AS build", " -o /arena " + arenaPackage, "COPY --from=build /arena /arena", `ENTRYPOINT ["/arena"]`} {
		assert.Contains(t, dockerfile, line+"\n")
	}
}

// The programs run with every flag of the manifests. Only where they listen and where their files are is changed.
func TestTheManifestsCommandsPlaceAPlayerWithWhatTheRoleAllows(t *testing.T) {
	d := newDeployment(t, agonestest.Timing{})
	server := d.startServer(nil)
	url := d.startLobby()
	p := d.join(0, lobby.Request{URL: url})[0]
	requireMoving(t, p)

	var allowed []string
	for _, rule := range d.manifests.role.Rules {
		for _, verb := range rule.Verbs {
			method := map[string]string{"list": "GET", "create": "POST"}[verb]
			group, resource := strings.Join(rule.APIGroups, ","), strings.Join(rule.Resources, ",")
			allowed = append(allowed, fmt.Sprintf("%s /apis/%s/v1/namespaces/%s/%s", method, group, agonestest.Namespace, resource))
		}
	}
	assert.ElementsMatch(t, allowed, slices.Compact(slices.Sorted(slices.Values(d.cluster.Calls()))))

	require.Len(t, d.manifests.fleet.Spec.Template.Spec.Counters, 1)
	for name := range d.manifests.fleet.Spec.Template.Spec.Counters {
		eventually(t, "the server reads the fleet's counter", func() bool { return slices.Contains(server.Calls(), "GET /v1beta1/counters/"+name) })
	}

	world := ecs.NewWorld()
	_, err := archenet.Dial(t.Context(), p.place.Address, rules.NewGame(rules.Settings{}), &world, archenet.ClientConfig{Room: p.place.Room})
	assert.ErrorContains(t, err, "asks for a ticket")
}
