// Package integrations fits Purlin's blocks into other people's stacks. Each file
// stands alone: copy the one that you need into your own service.
//
//	gin.go, echo.go, chi.go  sessions, the limiter and idempotency as middleware
//	grpc.go                  sessions and the limiter as interceptors
//	observer.go              events as OpenTelemetry metrics and spans
//	prometheus.go            those metrics, for Prometheus to scrape
//	trace.go                 a trace that continues through a delayed message
package integrations
