package main

import (
	"fmt"
	"slices"
	"strings"
)

// The report is Markdown, printed a row at a time as a long run goes.

func (b *bench) printf(format string, args ...any) {
	_, _ = fmt.Fprintf(b.out, format, args...) // nowhere is left to report to
}

func (b *bench) section(title, legend string) { b.printf("\n## %s\n\n%s\n\n", title, legend) }

func (b *bench) header(columns ...string) {
	b.row(columns...)
	b.row(append([]string{"---"}, slices.Repeat([]string{"--:"}, len(columns)-1)...)...)
}

func (b *bench) row(cells ...string) { b.printf("| %s |\n", strings.Join(cells, " | ")) }

// fail records a trial that gave no result, so that a long run can go on.
func (b *bench) fail(t trial, err error) {
	err = fmt.Errorf("%s on %d nodes: %w", t.name, t.shape.nodes, err)
	cause, _, _ := strings.Cut(err.Error(), "\n")
	b.row("Failed: " + cause)
	b.failures = append(b.failures, err)
}
