package integrations

import (
	"context"
	"errors"
	"maps"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/purlin/purlin/delayqueue"
)

// WithTrace returns the message with ctx's trace in its headers, as W3C's traceparent.
// Pass that to Schedule, or to an outbox's Add: its relay runs outside the request.
func WithTrace(ctx context.Context, m delayqueue.Message) delayqueue.Message {
	headers := propagation.MapCarrier{} // the caller's map may be shared
	maps.Copy(headers, m.Headers)
	propagation.TraceContext{}.Inject(ctx, headers)
	m.Headers = headers
	return m
}

// Traced gives each attempt a span in the trace that scheduled its message, however
// long ago and in whichever process.
func Traced(tracer trace.Tracer, name string, handle delayqueue.Handler) delayqueue.Handler {
	return func(ctx context.Context, d delayqueue.Delivery) error {
		ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier(d.Headers))
		ctx, span := tracer.Start(ctx, "process "+name,
			trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(attribute.Int("attempt", d.Attempt)))
		defer span.End()
		err := errors.New("the handler panicked") // unless it returns
		defer func() {
			if err != nil {
				span.SetStatus(codes.Error, err.Error())
			}
		}()
		err = handle(ctx, d)
		return err
	}
}
