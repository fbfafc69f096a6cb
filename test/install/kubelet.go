package install

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/test/harness"
)

// Deployment reads the release's Deployment.
func Deployment(env *harness.Env) *appsv1.Deployment {
	deployment := &appsv1.Deployment{Namespace: Namespace, Name: ReleaseName}
	env.Get(deployment)
	return deployment
}

// StartReplica does a kubelet's work for one pod of the release's Deployment: it runs berth with
// that pod's arguments, environment, files and ServiceAccount, and checks that its probes pass.
func StartReplica(t testing.TB, env *harness.Env) *harness.Scheduler {
	t.Helper()
	pod := Deployment(env).Spec.Template.Spec
	container := pod.Containers[0]
	kubeconfig, err := env.KubeconfigForServiceAccount(Namespace, pod.ServiceAccountName)
	env.Must(err)
	paths := mountVolumes(t, env, pod)

	opts := harness.SchedulerOptions{
		Kubeconfig:  kubeconfig,
		LeaderElect: true,
		Flags:       []string{"--authentication-kubeconfig=" + kubeconfig, "--authorization-kubeconfig=" + kubeconfig},
	}
	for _, arg := range container.Args {
		opts.Flags = append(opts.Flags, paths.Replace(arg))
	}
	for _, variable := range container.Env {
		opts.Env = append(opts.Env, variable.Name+"="+variable.Value)
	}
	scheduler := env.StartBerth(opts)
	for _, probe := range []*v1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		_, err := scheduler.Get(t.Context(), probe.HTTPGet.Path)
		env.Must(err)
	}
	return scheduler
}

// mountVolumes writes a pod's volumes under a scratch directory. With no container to mount
// them in, paths move there instead: in the files, and in what is given to the Replacer.
func mountVolumes(t testing.TB, env *harness.Env, pod v1.PodSpec) *strings.Replacer {
	t.Helper()
	root, dirs := t.TempDir(), map[string]string{}
	var moves []string
	for _, mount := range pod.Containers[0].VolumeMounts {
		dirs[mount.Name] = filepath.Join(root, mount.Name)
		moves = append(moves, mount.MountPath+"/", dirs[mount.Name]+"/", mount.MountPath+"\n", dirs[mount.Name]+"\n")
	}
	paths := strings.NewReplacer(moves...)
	for _, volume := range pod.Volumes {
		dir := dirs[volume.Name]
		if volume.HostPath != nil {
			env.Must(os.Symlink(volume.HostPath.Path, dir))
			continue
		}
		env.Must(os.Mkdir(dir, 0o700))
		for name, text := range volumeFiles(env, volume) {
			env.Must(os.WriteFile(filepath.Join(dir, name), []byte(paths.Replace(text)), 0o600))
		}
	}
	return paths
}

func volumeFiles(env *harness.Env, volume v1.Volume) map[string]string {
	switch {
	case volume.ConfigMap != nil:
		configMap := &v1.ConfigMap{Namespace: Namespace, Name: volume.ConfigMap.Name}
		env.Get(configMap)
		return configMap.Data
	case volume.Secret != nil:
		secret := &v1.Secret{Namespace: Namespace, Name: volume.Secret.SecretName}
		env.Get(secret)
		files := map[string]string{}
		for _, item := range volume.Secret.Items {
			files[item.Path] = string(secret.Data[item.Key])
		}
		return files
	}
	env.Must(fmt.Errorf("volume %s is of a kind that the tests cannot mount", volume.Name))
	return nil
}
