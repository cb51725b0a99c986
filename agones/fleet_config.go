package agones

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

const apiTimeout = 4 * time.Second

// FleetConfig configures [NewFleet]. In a pod, only Name is required.
type FleetConfig struct {
	// Name is the Fleet's.
	Name string
	// Namespace is the Fleet's. Default: the service account's, or else "default".
	Namespace string
	// API is the URL of the Kubernetes API, such as the one that "kubectl proxy" serves.
	// Default: the one in KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT, which Kubernetes sets.
	API string
	// ServiceAccount is a folder with the files token, ca.crt and namespace. The account needs to list gameservers and
	// to create gameserverallocations. Default: the pod's own, or no account at all if API is set.
	ServiceAccount string
}

var kubernetesName = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$`)

// NewFleet returns a fleet's servers, for a lobby. It makes no call yet.
func NewFleet(config FleetConfig) (*Fleet, error) {
	fleet, err := config.fleet()
	if err != nil {
		return nil, fmt.Errorf("agones: %w", err)
	}
	return fleet, nil
}

func (c FleetConfig) fleet() (*Fleet, error) {
	if !kubernetesName.MatchString(c.Name) {
		return nil, fmt.Errorf("%q is not a fleet's name, which has at most 63 small letters, digits, hyphens and dots", c.Name)
	}
	if c.API == "" {
		host := os.Getenv("KUBERNETES_SERVICE_HOST")
		if host == "" {
			return nil, errors.New("KUBERNETES_SERVICE_HOST is not set: run the lobby in the cluster, or give it the URL of the Kubernetes API")
		}
		c.API = "https://" + net.JoinHostPort(host, cmp.Or(os.Getenv("KUBERNETES_SERVICE_PORT"), "443"))
		c.ServiceAccount = cmp.Or(c.ServiceAccount, "/var/run/secrets/kubernetes.io/serviceaccount")
	}
	base, err := url.Parse(strings.TrimSpace(c.API))
	if err != nil || base.Host == "" || base.User != nil || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("the URL of the Kubernetes API must be like https://host:port, with no password")
	}
	transport := &http.Transport{ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute}
	api := &restClient{name: "the API", base: strings.TrimSuffix(base.String(), "/"), http: &http.Client{Transport: transport}, timeout: apiTimeout}
	if account := serviceAccount(c.ServiceAccount); account != "" {
		transport.TLSClientConfig, err = account.tlsConfig()
		if err != nil {
			return nil, err
		}
		// Kubernetes replaces the token while the pod runs, so it is read for each call.
		api.token = func() (string, error) { return account.read("token") }
		_, err = api.token()
		if err == nil && c.Namespace == "" {
			c.Namespace, err = account.read("namespace")
		}
		if err != nil {
			return nil, err
		}
	}
	c.Namespace = cmp.Or(c.Namespace, "default")
	if !kubernetesName.MatchString(c.Namespace) {
		return nil, fmt.Errorf("%.80q is not a namespace's name", c.Namespace)
	}
	return &Fleet{name: c.Name, namespace: c.Namespace, api: api}, nil
}

// serviceAccount is the folder that Kubernetes mounts in a pod.
type serviceAccount string

func (a serviceAccount) read(name string) (string, error) {
	content, err := os.ReadFile(filepath.Join(string(a), name))
	if err != nil {
		return "", fmt.Errorf("cannot read the service account: %w", err)
	}
	return strings.TrimSpace(string(content)), nil
}

func (a serviceAccount) tlsConfig() (*tls.Config, error) {
	certificates, err := a.read("ca.crt")
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(certificates)) {
		return nil, fmt.Errorf("ca.crt in %s has no certificate in PEM form", a)
	}
	return &tls.Config{RootCAs: roots}, nil
}
