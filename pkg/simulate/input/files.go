package input

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/pkg/document"
)

// MaxFileSize is the most that one file or stream may hold, in bytes.
const MaxFileSize = 2 << 30

var extensions = []string{".yaml", ".yml", ".json"}

// Files says what to read, as kubectl's -f does.
type Files struct {
	// Paths are files, directories, or "-" for Stdin.
	Paths     []string
	Recursive bool
	Stdin     io.Reader
	// Namespace is given to objects that name none.
	Namespace string
}

// ReadFiles adds the objects in files to the set.
func (s *Set) ReadFiles(files Files) error {
	for _, path := range files.Paths {
		read := func() error { return s.readPath(path, files) }
		if path == "-" {
			path = "standard input"
			read = func() error { return s.Read(path, files.Stdin, files.Namespace) }
		}
		before := s.documents
		if err := read(); err != nil {
			return err
		}
		// What a failed helm template or kubectl get leaves must not pass for a release that fits.
		if s.documents == before {
			return fmt.Errorf("%s is empty: check the command that wrote it", path)
		}
	}
	return nil
}

func (s *Set) readPath(path string, files Files) error {
	names, err := filesAt(path, files.Recursive)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := s.readFile(name, files.Namespace); err != nil {
			return err
		}
	}
	return nil
}

// filesAt lists a file, or a directory's manifests in the order of their names.
func filesAt(path string, recursive bool) ([]string, error) {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		return []string{path}, err
	}
	var names []string
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", path, err)
		case entry.IsDir() && name != "." && (!recursive || strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case !entry.IsDir() && slices.Contains(extensions, strings.ToLower(filepath.Ext(name))):
			names = append(names, filepath.Join(path, name))
		}
		return nil
	})
	if err == nil && len(names) == 0 {
		err = fmt.Errorf("%s has no .yaml, .yml or .json file: name the files, or add -R to read its subdirectories", path)
	}
	return names, err
}

func (s *Set) readFile(name, namespace string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err == nil && info.Size() > MaxFileSize {
		return tooLarge(name)
	}
	return s.Read(name, file, namespace)
}

// Read adds the objects in a stream of YAML or JSON to the set. Errors give the name and the document.
func (s *Set) Read(name string, r io.Reader, namespace string) error {
	var items []item
	for doc, err := range document.Read(r, MaxFileSize) {
		if errors.Is(err, document.ErrTooLarge) && doc.Number == 0 {
			return tooLarge(name)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		items = append(items, item{json: doc.JSON, source: fmt.Sprintf("%s: document %d", name, doc.Number)})
	}
	if s.documents += len(items); len(items) == 0 {
		s.Note("%s is empty.", name)
	}
	return s.addItems(items, namespace, 0)
}

func tooLarge(name string) error {
	return fmt.Errorf("%s is larger than the limit of %d GiB: split it into several files", name, MaxFileSize>>30)
}
