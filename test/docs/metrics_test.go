package docs

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// metric is what the reference must say of one.
type metric struct {
	Type   string
	Labels []string
}

var (
	metricName  = regexp.MustCompile(`\bberth_[a-z_]+[a-z]\b`)
	constructor = regexp.MustCompile(`^New(Counter|Gauge|Histogram|Desc)`)
)

// declaredMetrics reads the source, since a running scheduler shows no metric
// that has had no sample.
func declaredMetrics(t *testing.T) map[string]metric {
	t.Helper()
	declared := map[string]metric{}
	err := fs.WalkDir(os.DirFS(root), "pkg", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, read(t, path), 0)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if kind := metricConstructor(node); kind != "" {
				name, labels := nameAndLabels(node)
				if kind == "Desc" {
					kind = "Gauge"
				}
				declared[name] = metric{Type: strings.ToLower(kind), Labels: labels}
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return declared
}

func metricConstructor(node ast.Node) string {
	if call, ok := node.(*ast.CallExpr); ok {
		if function, ok := call.Fun.(*ast.SelectorExpr); ok && types.ExprString(function.X) == "metrics" {
			if match := constructor.FindStringSubmatch(function.Sel.Name); match != nil {
				return match[1]
			}
		}
	}
	return ""
}

func nameAndLabels(call ast.Node) (name string, labels []string) {
	for node := range ast.Preorder(call) {
		switch node := node.(type) {
		case *ast.BasicLit:
			if name == "" {
				name = metricName.FindString(node.Value)
			}
		case *ast.CompositeLit:
			if types.ExprString(node.Type) == "[]string" {
				for _, label := range node.Elts {
					labels = append(labels, strings.Trim(types.ExprString(label), `"`))
				}
			}
		}
	}
	return name, labels
}

func TestMetricsReference(t *testing.T) {
	documented := map[string]metric{}
	for name, cells := range rows(read(t, "docs/metrics.md")) {
		if metricName.MatchString(name) {
			documented[name] = metric{Type: strings.TrimSpace(cells[0]), Labels: code(cells[1])}
		}
	}
	if diff := cmp.Diff(declaredMetrics(t), documented); diff != "" {
		t.Errorf("metrics (-code +docs/metrics.md):\n%s", diff)
	}
}

func TestPagesNameRealMetrics(t *testing.T) {
	declared, series := declaredMetrics(t), regexp.MustCompile(`_(bucket|sum|count)$`)
	for _, page := range pages(t) {
		for _, name := range metricName.FindAllString(read(t, page), -1) {
			if _, ok := declared[name]; !ok && declared[series.ReplaceAllString(name, "")].Type != "histogram" {
				t.Errorf("%s names the metric %s, which does not exist", page, name)
			}
		}
	}
}
