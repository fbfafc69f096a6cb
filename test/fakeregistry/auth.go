package fakeregistry

import (
	"encoding/base64"
	"fmt"
	"net/http"
)

// Auth is an authentication scheme.
type Auth int

// The schemes that a Registry can ask for.
const (
	// Public asks for nothing.
	Public Auth = iota
	// Basic wants the password on every request.
	Basic
	// Bearer trades the password for a token. With no Username, anyone gets one.
	Bearer
)

const tokenPath = "/token"

// Token is the bearer token that a Registry hands out.
const Token = "fake-registry-bearer-token"

// DockerConfig is the content of a config.json, or of a kubernetes.io/dockerconfigjson secret, with one entry.
func DockerConfig(host, username, password string) []byte {
	auth := base64.StdEncoding.EncodeToString([]byte(username + ":" + password))
	return fmt.Appendf(nil, `{"auths":{%q:{"auth":%q}}}`, host, auth)
}

// DockerConfig holds the credential that this registry accepts.
func (r *Registry) DockerConfig() []byte {
	return DockerConfig(r.Host(), r.options.Username, r.options.Password)
}

// authorize reports whether the request may go on. If not, it has been answered.
func (r *Registry) authorize(w http.ResponseWriter, req *http.Request) bool {
	username, password, _ := req.BasicAuth()
	knowsPassword := username == r.options.Username && password == r.options.Password
	switch {
	case r.options.Auth == Public,
		r.options.Auth == Basic && knowsPassword,
		r.options.Auth == Bearer && req.Header.Get("Authorization") == "Bearer "+Token:
		return true
	case r.options.Auth == Basic:
		w.Header().Set("WWW-Authenticate", `Basic realm="fake"`)
	case req.URL.Path != tokenPath:
		scheme := "http"
		if req.TLS != nil {
			scheme = "https"
		}
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="%s://%s%s",service="fake"`, scheme, req.Host, tokenPath))
	case knowsPassword || r.options.Username == "":
		_, _ = fmt.Fprintf(w, `{"token":%q}`, Token)
		return false
	}
	refuse(w, http.StatusUnauthorized)
	return false
}
