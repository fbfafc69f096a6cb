package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"sigs.k8s.io/yaml"
)

// outputFormat is the -o flag. Its zero value is text.
type outputFormat string

var outputFormats = []string{"text", "json", "yaml"}

// addTo adds -o to a command.
func (f *outputFormat) addTo(cmd *cobra.Command) {
	cmd.Flags().VarP(f, "output", "o", "output format: "+strings.Join(outputFormats, ", "))
	completeFlag(cmd, "output", cobra.FixedCompletions(outputFormats, cobra.ShellCompDirectiveNoFileComp))
}

func (f *outputFormat) String() string { return string(*f) }
func (f *outputFormat) Type() string   { return "format" }

func (f *outputFormat) Set(value string) error {
	if !slices.Contains(outputFormats, value) {
		return fmt.Errorf("use one of %s", strings.Join(outputFormats, ", "))
	}
	*f = outputFormat(value)
	return nil
}

// print writes a result as JSON or YAML, or has text lay it out for people.
func (f *outputFormat) print(w io.Writer, result any, text func(*printer)) error {
	switch *f {
	case "json":
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(result)
	case "yaml":
		data, err := yaml.Marshal(result)
		if err != nil {
			return err
		}
		_, err = w.Write(data)
		return err
	default:
		return printText(w, text)
	}
}

// printText writes what text lays out.
func printText(w io.Writer, text func(*printer)) error {
	p := &printer{colour: isTerminal(w) && os.Getenv("NO_COLOR") == ""}
	text(p)
	_, err := p.out.WriteTo(w)
	return err
}

// printer lays out lines and tables. Names and messages come from files, clusters and registries, so all that it is
// given is escaped: none of it can move the cursor, start a line or break a column.
type printer struct {
	out    bytes.Buffer
	colour bool
}

// style is the ANSI code of a colour or weight.
type style string

const (
	bold  style = "1"
	red   style = "31"
	green style = "32"
)

// line prints one line.
func (p *printer) line(format string, args ...any) {
	p.out.WriteString(printable(fmt.Sprintf(format, args...)) + "\n")
}

// styled prints one line, in a style if the output is a terminal.
func (p *printer) styled(s style, format string, args ...any) {
	if !p.colour {
		p.line(format, args...)
		return
	}
	fmt.Fprintf(&p.out, "\x1b[%sm%s\x1b[0m\n", s, printable(fmt.Sprintf(format, args...)))
}

// section starts a part of the output under a heading.
func (p *printer) section(format string, args ...any) {
	p.line("")
	p.styled(bold, format, args...)
}

// table prints rows in aligned columns, each after the indent. A header is the first row.
func (p *printer) table(indent string, rows [][]string) {
	var aligned strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = printable(cell)
		}
		_, _ = fmt.Fprintln(w, strings.Join(cells, "\t")) // a Builder takes every write
	}
	_ = w.Flush()
	for line := range strings.Lines(aligned.String()) {
		p.out.WriteString(strings.TrimRight(indent+line, " \n") + "\n")
	}
}

// printable spells out control and other invisible characters as Go's escapes.
func printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if strconv.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
