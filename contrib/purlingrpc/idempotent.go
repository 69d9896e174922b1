package purlingrpc

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	rpc "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/purlin/purlin/idempotency"
	"github.com/purlin/purlin/internal/secret"
	"github.com/purlin/purlin/jwtauth"
)

const (
	keyField = "idempotency-key"

	// resultFormat is the first byte of a stored result, and its version. The rest is a
	// google.rpc.Status, whose only detail is the reply if its code is OK. It is encrypted
	// under its request, which Redis does not have.
	resultFormat = 1
)

// WithKey returns a context whose calls have an idempotency key, in place of any that it had.
func WithKey(ctx context.Context, key string) context.Context {
	outgoing, _ := metadata.FromOutgoingContext(ctx)
	outgoing = metadata.Join(outgoing) // is never nil
	outgoing.Set(keyField, key)
	return metadata.NewOutgoingContext(ctx, outgoing)
}

// Key returns the idempotency key of the call that a handler is serving, or "".
func Key(ctx context.Context) string {
	if keys := metadata.ValueFromIncomingContext(ctx, keyField); len(keys) == 1 {
		return keys[0]
	}
	return ""
}

// NothingDone wraps a handler's error to say that the call had no effect, so that a retry with
// its key runs again.
func NothingDone(err error) error {
	if err == nil {
		return nil
	}
	return nothingDoneError{status.Convert(Status(err))}
}

type nothingDoneError struct{ status *status.Status }

func (e nothingDoneError) Error() string              { return e.status.String() }
func (e nothingDoneError) GRPCStatus() *status.Status { return e.status }

// Idempotent runs a unary call once for its "idempotency-key" metadata. A retry gets the first
// reply or status, with the header "idempotent-replayed". A call with no key just runs.
//
// scope names the caller, so that nobody is given another's reply. nil stands for the subject
// that [SignedIn] has found.
//
// Every status is stored, as even a failed call may have taken effect: all but Unauthenticated,
// PermissionDenied, ResourceExhausted, and those wrapped in [NothingDone].
func Idempotent(requests idempotency.Runner, scope func(context.Context) string) grpc.UnaryServerInterceptor {
	if scope == nil {
		scope = subject
	}
	return func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (reply any, failure error) {
		if metadata.ValueFromIncomingContext(ctx, keyField) == nil {
			return handle(ctx, req)
		}
		message, ok := req.(proto.Message)
		arguments, err := proto.MarshalOptions{Deterministic: true}.Marshal(message)
		if !ok || err != nil {
			return nil, status.Error(codes.Internal, "The request cannot be compared with another.")
		}
		request := idempotency.Request{Scope: scope(ctx), Key: Key(ctx), Fingerprint: info.FullMethod + " " + string(arguments)}
		ran := false
		result, err := requests.Do(ctx, request, func(ctx context.Context) ([]byte, error) {
			reply, failure = handle(ctx, req)
			ran, failure = true, Status(failure)
			return encodeResult(request, reply, failure)
		})
		if ran {
			return reply, failure
		} else if err != nil {
			return nil, Status(err)
		}
		_ = grpc.SetHeader(ctx, metadata.Pairs("idempotent-replayed", "true")) // fails only outside a server
		return decodeResult(request, result.Value)
	}
}

func subject(ctx context.Context) string {
	if claims, ok := jwtauth.FromContext(ctx); ok {
		return claims.Subject
	}
	return ""
}

// encodeResult returns an error for a call that did nothing, which releases its key.
func encodeResult(req idempotency.Request, reply any, failure error) ([]byte, error) {
	s := status.Convert(failure)
	if code := s.Code(); errors.As(failure, new(nothingDoneError)) || code == codes.Unauthenticated || code == codes.PermissionDenied || code == codes.ResourceExhausted {
		return nil, errors.New("nothing was done")
	}
	stored := s.Proto()
	if failure == nil {
		message, _ := reply.(proto.Message)
		packed, err := anypb.New(message)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", idempotency.ErrOutcomeUnknown, err)
		}
		stored = &rpc.Status{Details: []*anypb.Any{packed}}
	}
	encoded, err := proto.Marshal(stored)
	if err == nil {
		encoded, err = secret.Seal([]byte{resultFormat}, encoded, req.Scope, req.Key, req.Fingerprint)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", idempotency.ErrOutcomeUnknown, err)
	}
	return encoded, nil
}

func decodeResult(req idempotency.Request, value []byte) (any, error) {
	var stored rpc.Status
	sealed, known := bytes.CutPrefix(value, []byte{resultFormat})
	encoded, err := secret.Open(sealed, req.Scope, req.Key, req.Fingerprint)
	if known && err == nil && proto.Unmarshal(encoded, &stored) == nil {
		if stored.GetCode() != int32(codes.OK) {
			return nil, status.ErrorProto(&stored)
		}
		for _, packed := range stored.GetDetails() {
			if reply, err := packed.UnmarshalNew(); err == nil {
				return reply, nil
			}
		}
	}
	return nil, Status(idempotency.ErrNotStored)
}
