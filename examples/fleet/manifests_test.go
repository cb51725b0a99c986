package fleet

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

const root = "../.."

// manifests has the one object of each kind in the folder deploy. The types have every field that is used there, so
// a misspelt one fails to decode.
type manifests struct {
	fleet struct {
		header `yaml:",inline"`
		Spec   struct {
			Replicas int
			Template struct {
				Spec struct {
					Ports  []port
					Health struct {
						InitialDelaySeconds int `yaml:"initialDelaySeconds"`
						PeriodSeconds       int `yaml:"periodSeconds"`
						FailureThreshold    int `yaml:"failureThreshold"`
					}
					Counters map[string]struct{ Count, Capacity int }
					Template pod
				}
			}
		}
	}
	autoscaler struct {
		header `yaml:",inline"`
		Spec   struct {
			FleetName string `yaml:"fleetName"`
			Policy    struct {
				Type   string
				Buffer struct {
					BufferSize  int `yaml:"bufferSize"`
					MinReplicas int `yaml:"minReplicas"`
					MaxReplicas int `yaml:"maxReplicas"`
				}
			}
		}
	}
	account struct {
		header `yaml:",inline"`
	}
	role struct {
		header `yaml:",inline"`
		Rules  []struct {
			APIGroups        []string `yaml:"apiGroups"`
			Resources, Verbs []string
		}
	}
	binding struct {
		header   `yaml:",inline"`
		RoleRef  reference `yaml:"roleRef"`
		Subjects []reference
	}
	lobby struct {
		header `yaml:",inline"`
		Spec   struct {
			Replicas int
			Selector struct {
				MatchLabels map[string]string `yaml:"matchLabels"`
			}
			Template pod
		}
	}
	service struct {
		header `yaml:",inline"`
		Spec   struct {
			Type                  string
			ExternalTrafficPolicy string `yaml:"externalTrafficPolicy"`
			Selector              map[string]string
			Ports                 []struct {
				Name       string
				Port       int
				TargetPort string `yaml:"targetPort"`
			}
		}
	}
}

type header struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string
	Metadata   struct{ Name string }
}

type reference struct {
	APIGroup   string `yaml:"apiGroup"`
	Kind, Name string
}

type port struct {
	Name, Protocol string
	ContainerPort  int `yaml:"containerPort"`
}

type pod struct {
	Metadata struct{ Labels map[string]string }
	Spec     struct {
		ServiceAccountName string `yaml:"serviceAccountName"`
		GraceSeconds       int    `yaml:"terminationGracePeriodSeconds"`
		// Containers has one, as the tests assume.
		Containers [1]container
		Volumes    []struct {
			Name   string
			Secret struct {
				SecretName string `yaml:"secretName"`
				Items      []struct{ Key, Path string }
			}
		}
	}
}

type container struct {
	Name, Image    string
	Args           arguments
	Ports          []port
	Resources      struct{ Requests, Limits map[string]string }
	ReadinessProbe struct {
		TCPSocket struct{ Port string } `yaml:"tcpSocket"`
	} `yaml:"readinessProbe"`
	VolumeMounts []struct {
		Name      string
		MountPath string `yaml:"mountPath"`
		ReadOnly  bool   `yaml:"readOnly"`
	} `yaml:"volumeMounts"`
}

func (m *manifests) serverPod() pod { return m.fleet.Spec.Template.Spec.Template }
func (m *manifests) lobbyPod() pod  { return m.lobby.Spec.Template }

func (p pod) container() container { return p.Spec.Containers[0] }

// secrets returns "secret/key" for each file that is mounted in the pod, by its path.
func (p pod) secrets() map[string]string {
	files := map[string]string{}
	for _, mount := range p.container().VolumeMounts {
		for _, volume := range p.Spec.Volumes {
			for _, item := range volume.Secret.Items {
				if volume.Name == mount.Name {
					files[mount.MountPath+"/"+item.Path] = volume.Secret.SecretName + "/" + item.Key
				}
			}
		}
	}
	return files
}

// readManifests fails on an object of a kind that it does not know, and unless there is one of each that it does.
func readManifests(t *testing.T) *manifests {
	m := new(manifests)
	unread := map[string]any{
		"agones.dev/v1 Fleet": &m.fleet, "autoscaling.agones.dev/v1 FleetAutoscaler": &m.autoscaler,
		"v1 ServiceAccount": &m.account, "v1 Service": &m.service, "apps/v1 Deployment": &m.lobby,
		"rbac.authorization.k8s.io/v1 Role": &m.role, "rbac.authorization.k8s.io/v1 RoleBinding": &m.binding,
	}
	paths, err := filepath.Glob(root + "/deploy/*.y*ml")
	require.NoError(t, err)
	for _, path := range paths {
		content := []byte(readFile(t, path))
		headers, objects := yaml.NewDecoder(bytes.NewReader(content)), yaml.NewDecoder(bytes.NewReader(content))
		objects.KnownFields(true)
		for {
			var h header
			err := headers.Decode(&h)
			if err == io.EOF {
				break
			}
			require.NoError(t, err, path)
			kind := h.APIVersion + " " + h.Kind
			require.Contains(t, unread, kind, path)
			require.NoError(t, objects.Decode(unread[kind]), path)
			delete(unread, kind)
		}
	}
	require.Empty(t, unread)
	return m
}

func readFile(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

// arguments is a command line whose flags are written -name=value.
type arguments []string

func (a arguments) index(t *testing.T, flag string) int {
	at := slices.IndexFunc(a, func(argument string) bool { return strings.HasPrefix(argument, "-"+flag+"=") })
	require.GreaterOrEqual(t, at, 0, "%v has no -%s", a, flag)
	return at
}

func (a arguments) value(t *testing.T, flag string) string {
	return strings.TrimPrefix(a[a.index(t, flag)], "-"+flag+"=")
}

// with returns a copy in which flags that it has are given other values.
func (a arguments) with(t *testing.T, values map[string]string) arguments {
	changed := slices.Clone(a)
	for flag, value := range values {
		changed[a.index(t, flag)] = "-" + flag + "=" + value
	}
	return changed
}
