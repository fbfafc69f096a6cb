package resolve

import (
	"context"
	"fmt"
	"time"

	"github.com/maypok86/otter/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/registry"
)

const (
	secretTTL      = 3 * time.Second
	secretTimeout  = 10 * time.Second
	maxSecrets     = 4096
	maxPullSecrets = 64 // For one pod.
)

// secretProblem is why a pull secret is of no use. It completes `pull secret "name" …`.
type secretProblem string

const (
	secretMissing   secretProblem = "does not exist"
	secretForbidden secretProblem = "is forbidden to Berth, whose service account needs get on it"
	secretMalformed secretProblem = "is not a valid kubernetes.io/dockerconfigjson or dockercfg secret"
	secretUnrelated secretProblem = "has no entry for this registry"
	secretUnfetched secretProblem = "could not be fetched"
)

// pullSecret has a keyring or a problem.
type pullSecret struct {
	keyring registry.Keyring
	problem secretProblem
}

// secretStore reads pull secrets with get alone, so that Berth needs no right to list or watch them.
type secretStore struct {
	client kubernetes.Interface
	cache  *otter.Cache[types.NamespacedName, pullSecret]
}

func newSecretStore(client kubernetes.Interface) *secretStore {
	return &secretStore{client: client, cache: otter.Must(&otter.Options[types.NamespacedName, pullSecret]{
		MaximumSize:      maxSecrets,
		ExpiryCalculator: otter.ExpiryWriting[types.NamespacedName, pullSecret](secretTTL),
	})}
}

// load is the cache's loader. A problem is a value, so that it is cached too.
func (s *secretStore) load(ctx context.Context, name types.NamespacedName) (pullSecret, error) {
	if len(validation.IsDNS1123Subdomain(name.Name)) > 0 {
		return pullSecret{problem: secretMissing}, nil
	}
	// At a high verbosity, the client would log the response.
	ctx, cancel := context.WithTimeout(klog.NewContext(ctx, klog.Logger{}), secretTimeout)
	defer cancel()
	secret, err := s.client.CoreV1().Secrets(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return pullSecret{problem: secretMissing}, nil
	case apierrors.IsForbidden(err):
		return pullSecret{problem: secretForbidden}, nil
	case err != nil:
		return pullSecret{}, err
	}
	if keyring, ok := registry.KeyringOf(secret); ok {
		return pullSecret{keyring: keyring}, nil
	}
	return pullSecret{problem: secretMalformed}, nil
}

// pullSecrets are the secrets of one pod, as they bear on one image.
type pullSecrets struct {
	keyrings []registry.Keyring
	problems []string
	// unfetched means that the API server failed, so that a denial proves nothing.
	unfetched bool
}

func (s *secretStore) get(ctx context.Context, namespace string, names []string, ref registry.Reference) pullSecrets {
	var found pullSecrets
	var unrelated []string
	if len(names) > maxPullSecrets {
		names = names[:maxPullSecrets]
		found.problems = append(found.problems, fmt.Sprintf("only the first %d pull secrets are read", maxPullSecrets))
	}
	for _, name := range names {
		describe := func(problem secretProblem) string { return fmt.Sprintf("pull secret %.63q %s", name, problem) }
		secret, err := s.cache.Get(ctx, types.NamespacedName{Namespace: namespace, Name: name}, otter.LoaderFunc[types.NamespacedName, pullSecret](s.load))
		if err != nil {
			secret.problem, found.unfetched = secretUnfetched, true
		}
		if secret.problem != "" {
			found.problems = append(found.problems, describe(secret.problem))
			continue
		}
		found.keyrings = append(found.keyrings, secret.keyring) // It may still match a mirror.
		if !registry.Covers(secret.keyring, ref) {
			unrelated = append(unrelated, describe(secretUnrelated))
		}
	}
	found.problems = append(found.problems, unrelated...)
	return found
}
