package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"

	"github.com/berth-scheduler/berth/pkg/plugin"
	"github.com/berth-scheduler/berth/pkg/resolve"
	"github.com/berth-scheduler/berth/pkg/schedconfig"
)

type platformsOptions struct {
	config, profile string
	dockerConfig    string
	pullSecrets     []string
	cluster         clusterFlags
	output          outputFormat
}

// platformsReport is the output for machines.
type platformsReport struct {
	Images []imagePlatforms `json:"images"`
}

type imagePlatforms struct {
	Image     string   `json:"image"`
	Platforms []string `json:"platforms"`
	Source    string   `json:"source"`
	Digest    string   `json:"digest,omitempty"`
	Failure   string   `json:"failure,omitempty"`
	Message   string   `json:"message,omitempty"`
}

func newPlatformsCommand() *cobra.Command {
	var o platformsOptions
	cmd := &cobra.Command{
		Use:   "platforms IMAGE...",
		Short: "Show which platforms images are built for",
		Long: `Show which platforms images are built for, as the scheduler reads them: by the rules,
mirrors and credentials of its configuration. A cluster is needed only for --pull-secret.

The exit status is 1 if an image cannot be read.`,
		Example: `  berth platforms busybox:1.36 rayproject/ray:2.46.0
  berth platforms --docker-config ~/.docker/config.json registry.example/app:v1
  berth platforms --config berth.yaml -n team --pull-secret regcred registry.example/app:v1 -o json`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, images []string) error {
			if len(images) == 0 {
				return errors.New("name at least one image, as in: berth platforms busybox:1.36")
			}
			return o.run(cmd, images)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.config, "config", "", "scheduler configuration file (default: Berth's defaults)")
	flags.StringVar(&o.profile, "profile", "", "schedulerName of the profile to use (default: the first)")
	flags.StringVar(&o.dockerConfig, "docker-config", "", "Docker config.json to use in place of images.dockerConfigFile")
	flags.StringSliceVar(&o.pullSecrets, "pull-secret", nil, "pull secret to read from the cluster; may be repeated")
	o.cluster.addTo(cmd)
	o.output.addTo(cmd)
	return cmd
}

func (o *platformsOptions) run(cmd *cobra.Command, images []string) error {
	cfg, err := o.imagesConfig()
	if err != nil {
		return err
	}
	request := resolve.Request{PullSecrets: o.pullSecrets}
	var client kubernetes.Interface
	if len(o.pullSecrets) > 0 {
		if client, err = o.cluster.client(); err != nil {
			return err
		}
		if request.Namespace, err = o.cluster.currentNamespace(); err != nil {
			return err
		}
	}
	reader, err := resolve.NewReader(cfg, client)
	if err != nil {
		return err
	}
	report := readPlatforms(cmd.Context(), reader, request, images)
	if err := cmd.Context().Err(); err != nil {
		return err
	}
	if err := o.output.print(cmd.OutOrStdout(), report, report.text); err != nil {
		return err
	}
	if slices.ContainsFunc(report.Images, func(image imagePlatforms) bool { return image.Failure != "" }) {
		return errReported
	}
	return nil
}

// imagesConfig gives the image settings of the chosen profile.
func (o *platformsOptions) imagesConfig() (resolve.Config, error) {
	loaded, err := schedconfig.Load(o.config)
	if err != nil {
		return resolve.Config{}, err
	}
	var names []string
	for _, profile := range loaded.Scheduler.Profiles {
		if o.profile != "" && profile.SchedulerName != o.profile {
			names = append(names, profile.SchedulerName)
			continue
		}
		var encoded runtime.Object
		for _, c := range profile.PluginConfig {
			if c.Name == plugin.Name {
				encoded = c.Args
			}
		}
		args, err := plugin.DecodeArgs(encoded)
		if err != nil {
			return resolve.Config{}, err
		}
		if o.dockerConfig != "" {
			args.Images.DockerConfigFile = o.dockerConfig
		}
		return args.Images, nil
	}
	return resolve.Config{}, fmt.Errorf("there is no profile %q; use one of %s", o.profile, strings.Join(names, ", "))
}

func readPlatforms(ctx context.Context, reader *resolve.Reader, request resolve.Request, images []string) platformsReport {
	report := platformsReport{Images: make([]imagePlatforms, len(images))}
	var reads sync.WaitGroup
	for i, name := range images {
		request := request
		request.Image = name
		reads.Go(func() {
			image := reader.Read(ctx, request)
			row := imagePlatforms{Image: name, Platforms: image.Platforms.Strings(), Source: image.Source, Digest: image.Digest}
			if image.Failure != "" {
				row.Platforms, row.Failure, row.Message = []string{}, string(image.Failure), image.Problem+"; "+image.Failure.Fix()
			}
			report.Images[i] = row
		})
	}
	reads.Wait()
	return report
}

func (r platformsReport) text(p *printer) {
	rows := [][]string{{"IMAGE", "SOURCE", "PLATFORMS"}}
	for _, image := range r.Images {
		platforms := strings.Join(image.Platforms, ",")
		if image.Failure != "" {
			platforms = image.Message
		} else if platforms == "" {
			platforms = "none that a node would pull"
		}
		rows = append(rows, []string{image.Image, image.Source, platforms})
	}
	p.table("", rows)
}
