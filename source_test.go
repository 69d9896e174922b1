package purlin_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// sources returns the library's files of one kind, by path, without tests and programs.
func sources(t *testing.T, ending string) map[string]string {
	t.Helper()
	files := map[string]string{}
	for dir := range strings.Lines(goTool(t, "list", "-f", `{{if ne .Name "main"}}{{.Dir}}{{end}}`, "./...")) {
		dir = strings.TrimSpace(dir)
		entries, err := os.ReadDir(dir)
		require.NoError(t, err)
		for _, entry := range entries {
			if path := filepath.Join(dir, entry.Name()); strings.HasSuffix(path, ending) && !strings.HasSuffix(path, "_test.go") {
				text, err := os.ReadFile(path)
				require.NoError(t, err)
				files[path] = string(text)
			}
		}
	}
	require.NotEmpty(t, files)
	return files
}

func TestNoPackageHasAnInitOrTakesSignals(t *testing.T) {
	banned := regexp.MustCompile(`(?m)^func init\(|"os/signal"`)
	for path, text := range sources(t, ".go") {
		assert.Empty(t, banned.FindString(text), path)
	}
}

// Hosted proxies read a script to see what it will do.
func TestScriptsNameTheirCommandsAsLiterals(t *testing.T) {
	calls := regexp.MustCompile(`redis\.p?call\b[^,)\n]*`)
	for path, text := range sources(t, ".lua") {
		for _, call := range calls.FindAllString(text, -1) {
			assert.Regexp(t, `^redis\.p?call\('[A-Z]+'$`, call, path)
		}
	}
}
