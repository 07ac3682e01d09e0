package source

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/cli-runtime/pkg/resource"
)

// walk returns the JSON and YAML files in a folder and its subfolders, and counts the others. Hidden ones are neither.
func walk(folder string) (files []string, others int, err error) {
	root := folder + string(filepath.Separator) // follows a link to a folder
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch hidden := path != root && err == nil && strings.HasPrefix(entry.Name(), "."); {
		case err != nil:
			return err
		case hidden && entry.IsDir():
			return filepath.SkipDir
		case hidden, entry.IsDir():
		case slices.Contains(resource.FileExtensions, strings.ToLower(filepath.Ext(path))) && !isSpecial(path):
			files = append(files, path)
		default:
			others++
		}
		return nil
	})
	return files, others, err
}

// isSpecial is true of pipes, devices and links to them or to folders. Reading one might never end.
func isSpecial(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular()
}
