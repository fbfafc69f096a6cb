package registry

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// Class is a kind of failure. It is all that Berth keeps of one, since an error's text can quote
// the registry or a credential.
type Class string

// The reasons for which an image cannot be read.
const (
	InvalidReference Class = "invalid_reference"
	Offline          Class = "offline"
	NeverPulled      Class = "never_pulled"
	NotAllowed       Class = "not_allowed"
	LocalAddress     Class = "local_address"
	PlainHTTP        Class = "plain_http"
	Certificate      Class = "certificate"
	Unreachable      Class = "unreachable"
	Timeout          Class = "timeout"
	Unavailable      Class = "unavailable"
	RateLimited      Class = "rate_limited"
	Denied           Class = "denied"
	NotFound         Class = "not_found"
	Malformed        Class = "malformed"
	TooLarge         Class = "too_large"
	NoPlatform       Class = "no_platform"
)

var explanations = map[Class]struct{ cause, fix string }{
	InvalidReference: {"it is not a valid image name", "correct the name"},
	Offline:          {"images.offline is set", "add the image to images.rules"},
	NeverPulled:      {"its imagePullPolicy is Never", "add the image to images.rules"},
	NotAllowed:       {"the registry, or a host that it refers to, is not in images.allowedHosts", "add the host there"},
	LocalAddress:     {"the registry, or a host that it refers to, has a loopback or link-local address", "list the host in images.registries"},
	PlainHTTP:        {"the registry, or a host that it refers to, does not use HTTPS", "list the host in images.registries with plainHTTP"},
	Certificate:      {"the registry's TLS certificate is not trusted", "give the host a caFile in images.registries"},
	Unreachable:      {"the registry is unreachable", "check the host name and Berth's network access"},
	Timeout:          {"the registry has not answered in time", "wait for the registry"},
	Unavailable:      {"the registry is unavailable", "wait for the registry"},
	RateLimited:      {"the registry is limiting requests", "wait, add a pull secret"},
	Denied:           {"the registry denied access", "check the name, give the pod a pull secret that can read it"},
	NotFound:         {"the registry has no such image", "correct the name, push the image"},
	Malformed:        {"the registry's answer is malformed", "check the registry and the image"},
	TooLarge:         {"its manifests exceed the limits on size, nesting or redirects", "add the image to images.rules"},
	NoPlatform:       {"it declares no platform", "rebuild the image"},
}

// Error makes a Class usable as an error. It is the cause in words.
func (c Class) Error() string { return explanations[c].cause }

// Fix says what would let the image be read.
func (c Class) Fix() string { return explanations[c].fix }

// Transient reports whether the failure says nothing about the image, so that an earlier answer stands.
func (c Class) Transient() bool {
	switch c {
	case Unreachable, Timeout, Unavailable, RateLimited, Certificate, Malformed:
		return true
	default:
		return false
	}
}

// Backoff is how long to wait before looking again at something that has been wrong for a while.
// It stays short for ten minutes, so that pods start soon after a short outage.
func Backoff(wrongFor time.Duration) time.Duration {
	if wrongFor > 10*time.Minute {
		return time.Minute
	}
	return min(max(wrongFor/2, time.Second), 15*time.Second)
}

// retryAfterError is a refusal that came with a Retry-After header.
type retryAfterError struct {
	class Class
	until time.Time
}

func (e *retryAfterError) Error() string { return fmt.Sprintf("%v until %v", e.class, e.until) }
func (e *retryAfterError) Unwrap() error { return e.class }

// classify reduces any error of a lookup to its class.
func classify(err error) Class {
	// A status goes first: for a private address, the library joins it with our refusal to try HTTP.
	if status, ok := errors.AsType[*transport.Error](err); ok {
		return classOfStatus(status.StatusCode)
	}
	if class, ok := errors.AsType[Class](err); ok {
		return class
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return TooLarge
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return Timeout
	}
	// The library's checks of a token realm have no error type.
	switch text := err.Error(); {
	case strings.Contains(text, "private or link-local address"):
		return LocalAddress
	case strings.Contains(text, `realm scheme "http"`):
		return PlainHTTP
	}
	return Malformed
}

func classOfStatus(code int) Class {
	switch {
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		return Denied
	case code == http.StatusNotFound:
		return NotFound
	case code == http.StatusTooManyRequests:
		return RateLimited
	case code == http.StatusRequestTimeout, code >= http.StatusInternalServerError:
		return Unavailable
	default:
		return Malformed
	}
}

// classOfNetworkError is for a request that got no complete response.
func classOfNetworkError(err error) Class {
	if class, ok := errors.AsType[Class](err); ok {
		return class
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return Certificate
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return PlainHTTP
	}
	if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
		return Timeout
	}
	return Unreachable
}
