//go:build faults

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRushStartsAShopOfItsOwn(t *testing.T) {
	profile := filepath.Join(t.TempDir(), "cpu.prof")
	cfg, err := parseConfig([]string{"-buyers", "19", "-units", "5", "-baseline", "-cpu-profile", profile})
	require.NoError(t, err)
	var out strings.Builder
	require.NoError(t, run(t.Context(), cfg, &out), out.String())
	assert.Regexp(t, `(?s)empty handler +58 .*\n  sold +5\n`, out.String())
	assert.Regexp(t, `\nbuying +\[#+\] 19/19\n`, out.String())
	written, err := os.ReadFile(profile)
	require.NoError(t, err)
	assert.NotEmpty(t, written)
}
