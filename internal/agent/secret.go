package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// maxSecretSize is above what an API server stores.
const maxSecretSize = 4 << 20

// state is the content of the agent's Secret at one version.
type state struct {
	settings        Settings
	keys            keyring
	resourceVersion string
}

// secretFields are those of a Secret that the agent reads and patches.
type secretFields struct {
	Metadata struct {
		ResourceVersion string `json:"resourceVersion"`
	} `json:"metadata"`
	Data map[string][]byte `json:"data"`
}

// secretClient reads and writes the agent's Secret.
type secretClient struct {
	server *apiServer
	name   types.NamespacedName
}

func (c secretClient) read(ctx context.Context) (state, error) {
	return c.send(ctx, http.MethodGet, nil)
}

// storeKeys fails if the Secret has changed since it was read, so that two agents never use different keys.
func (c secretClient) storeKeys(ctx context.Context, read state, keys keyring) (state, error) {
	encoded, err := json.Marshal(keys)
	if err != nil {
		return state{}, err
	}
	patch := secretFields{Data: map[string][]byte{keysField: encoded}}
	patch.Metadata.ResourceVersion = read.resourceVersion
	body, err := json.Marshal(patch)
	if err != nil {
		return state{}, err
	}
	return c.send(ctx, http.MethodPatch, body)
}

func (c secretClient) send(ctx context.Context, method string, body []byte) (state, error) {
	address := c.server.url.JoinPath("api/v1/namespaces", c.name.Namespace, "secrets", c.name.Name)
	request, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body))
	if err != nil {
		return state{}, err
	}
	request.Header.Set("Content-Type", string(types.MergePatchType))
	response, err := c.server.RoundTrip(request)
	if err != nil {
		return state{}, fmt.Errorf("the Secret %s: %w", c.name, err)
	}
	defer response.Body.Close()

	decoder := json.NewDecoder(io.LimitReader(response.Body, maxSecretSize))
	switch response.StatusCode {
	case http.StatusOK:
	case http.StatusNotFound:
		return state{}, fmt.Errorf("there is no Secret %s: run fedstackctl join --agent, or check --kubefed-namespace and --name", c.name)
	default:
		status := metav1.Status{Message: response.Status}
		_ = decoder.Decode(&status) // A proxy's error is not a Status.
		return state{}, fmt.Errorf("the Secret %s: %s", c.name, status.Message)
	}
	var secret secretFields
	if err := decoder.Decode(&secret); err != nil {
		return state{}, fmt.Errorf("the Secret %s: %w", c.name, err)
	}
	found := state{settings: settingsIn(secret.Data), resourceVersion: secret.Metadata.ResourceVersion}
	if stored := secret.Data[keysField]; len(stored) > 0 && json.Unmarshal(stored, &found.keys) != nil {
		return state{}, fmt.Errorf("%s in the Secret %s is damaged: remove that entry, and run fedstackctl join --agent again", keysField, c.name)
	}
	return found, nil
}
