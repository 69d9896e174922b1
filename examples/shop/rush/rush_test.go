package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFlagsThatCannotWorkAreRefused(t *testing.T) {
	for want, args := range map[string][]string{
		"not a loopback address": {"-redis", "redis://redis.example"},
		"needs that shop's":      {"-shop", "http://127.0.0.1:8080"},
		"-buyers must be":        {"-buyers", "-1"},
	} {
		_, err := parseConfig(args)
		assert.ErrorContains(t, err, want)
	}
	cfg, err := parseConfig([]string{"-redis", "redis://localhost:6379"})
	require.NoError(t, err)
	assert.Equal(t, 20_000, cfg.buyers)
}
