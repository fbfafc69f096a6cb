package main

import (
	"errors"
	"strings"
	"testing"
)

func TestErrorsKeepTheirLinesAndStayText(t *testing.T) {
	root := newRootCommand("berth")
	root.SetArgs([]string{"simulat"})
	var out strings.Builder
	printError(&out, errors.Join(root.ExecuteContext(t.Context()), errors.New("\x1b[2J")))
	for _, want := range []string{"Error: unknown command", "\n  simulate\n", `\x1b[2J`} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("got %q, want %q in it", &out, want)
		}
	}
}
