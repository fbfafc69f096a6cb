package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime/pprof"
)

// liveProfileSeconds is the length of a live profile, which must be stated ahead.
const liveProfileSeconds = 8

// profilePath is where a run's CPU profile goes, or empty if none is wanted.
func (b *bench) profilePath(mode string, c contender, t trial) string {
	if b.profileDir == "" || c.isStock() {
		return ""
	}
	return filepath.Join(b.profileDir, fmt.Sprintf("%s-%s-%d.pprof", mode, t.name, t.shape.nodes))
}

// profiled calls run, under this process's profiler if there is a path.
func profiled(path string, run func()) error {
	if path == "" {
		run()
		return nil
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	if err := pprof.StartCPUProfile(file); err != nil {
		return err
	}
	run()
	pprof.StopCPUProfile()
	return file.Close()
}

func (b *bench) profileLive(ctx context.Context, c contender, t trial, l live) error {
	path := b.profilePath("api", c, t)
	if path == "" {
		return nil
	}
	profile, err := l.Get(ctx, fmt.Sprintf("/debug/pprof/profile?seconds=%d", liveProfileSeconds))
	if err != nil {
		return err
	}
	return os.WriteFile(path, profile, 0o644)
}
