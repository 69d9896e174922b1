// Package chore repeats the work that every instance does in the background.
package chore

import (
	"context"
	"log/slog"
	"time"
)

// Repeat calls do after each pause, or sooner when wake has news, and returns nil when
// ctx ends. It logs the complaint once for each spell of failures.
func Repeat(ctx context.Context, pause time.Duration, wake <-chan struct{}, complaint string, do func(context.Context) error) error {
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-wake:
		case <-time.After(pause):
		}
		err := do(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			slog.ErrorContext(ctx, complaint, "error", err)
		}
		failing = err != nil
	}
}
