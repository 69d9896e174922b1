package redisx

import (
	"crypto/rand"
	"errors"
	"sync/atomic"
	"time"
)

const (
	// factLife is how long a server's word about itself is trusted.
	factLife = time.Minute

	// singleKeys is how many slots the test for a single Redis tries.
	singleKeys = 64
)

var (
	errReplica     = errors.New("the server is a replica, whose answers may be stale: connect to the primary")
	errReplicaOnly = errors.New("the client reads from replicas, whose answers may be stale: use one without ReplicaOnly")

	policyScript = NewScript(lua, Idempotent, "policy")
	singleScript = NewScript(lua, Idempotent, "single")
)

// facts is what a server has told about itself. It is asked only while it is in use,
// and again after a failed connection. The server's lock guards the fields that are not atomic.
type facts struct {
	roleAt     time.Time             // is when the server last said that it is no replica
	wasPrimary bool                  // says that it ever has
	replica    atomic.Pointer[error] // is the error for every call while it is a replica

	policyAt time.Time
	evicts   atomic.Pointer[string] // is the maxmemory-policy, if the server may evict

	singleAt    time.Time // is when the server last showed that it is a single Redis
	singleTried time.Time
	seemsSingle atomic.Bool // is what isSingle said for the last batch
}

// isSingle reports whether a command may have keys of several slots.
func (f *facts) isSingle(now time.Time) bool { return now.Sub(f.singleAt) < factLife }

func (s *server) forgetFacts() {
	if e := s.engine; e.cluster != nil {
		e.cluster.ReloadState(e.ctx)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	f := &s.facts
	f.roleAt, f.policyAt, f.singleAt, f.singleTried = time.Time{}, time.Time{}, time.Time{}, time.Time{}
}

// inspect puts the questions that are due at the head of a batch, so that they cost no
// round trip, and are answered before the batch's calls return.
func (s *server) inspect(b *batch) {
	var durable, batchable *request
	crossSlotCalls := 0
	for r := range b.requests {
		if !r.block().evictable {
			durable = r
		}
		if len(r.keys) == 0 {
			batchable, crossSlotCalls = r, crossSlotCalls+1
		}
	}
	var questions []*command
	ask := func(call Call, then func(Reply, error)) {
		c := newCommand(&request{Call: call, queuedAt: s.now, then: then})
		c.sendSource, questions = true, append(questions, c)
	}
	f, plain := &s.facts, s.engine.cluster == nil
	if plain && len(b.commands) > 0 && b.began.Sub(f.roleAt) >= factLife {
		ask(Call{name: "HELLO"}, s.learnRole)
	}
	if durable != nil && b.began.Sub(f.policyAt) >= factLife {
		ask(policyScript.Call([]string{durable.firstKey()}), s.learnPolicy)
	}
	// A lone caller gains nothing from a cross-slot batch, and so does not repeat the test.
	if plain && (crossSlotCalls > 1 && b.began.Sub(f.singleTried) >= factLife/2 || crossSlotCalls > 0 && f.singleTried.IsZero()) {
		f.singleTried = b.began
		s.testSingle(batchable.block().Keys, ask)
	}
	if len(questions) > 0 {
		b.commands = append(questions, b.commands...)
	}
}

// learnRole reads the reply to HELLO, which every ACL user may send. go-redis does not
// say whether a client has ReplicaOnly, so a Sentinel client counts as one if it has
// never reached a primary.
func (s *server) learnRole(hello Reply, err error) {
	if !isAnswer(err) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	f := &s.facts
	f.roleAt = time.Time{} // a replica is asked again with each batch, whatever another reply has said
	switch {
	case hello.field("role") != "replica":
		f.roleAt, f.wasPrimary = time.Now(), true
		f.replica.Store(nil)
	case s.client.Options().Addr == "FailoverClient" && !f.wasPrimary:
		f.replica.Store(&errReplicaOnly)
	default:
		f.replica.Store(new(s.engine.refusal(errReplica)))
	}
}

func (s *server) learnPolicy(reply Reply, err error) {
	if !isAnswer(err) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.facts.policyAt = time.Now()
	if policy := reply.Text(); policy != "" && policy != "noeviction" {
		s.facts.evicts.Store(&policy)
	} else {
		s.facts.evicts.Store(nil)
	}
}

// warnOfEviction logs, once for each block, that the server may evict the block's keys.
func (s *server) warnOfEviction(b *Block) {
	if policy := s.facts.evicts.Load(); policy != nil && b != nil && !b.evictable && !b.warned.Swap(true) {
		b.Log().Error("Redis may evict this block's keys, which breaks its guarantees: set maxmemory-policy to noeviction",
			"maxmemory-policy", *policy, "server", s.client.Options().Addr)
	}
}

// testSingle stores keys of many slots one by one, and has one script look for them all.
// A sharding proxy describes itself as its first shard does, so only such a test tells it
// from a single Redis.
func (s *server) testSingle(names Keys, ask func(Call, func(Reply, error))) {
	keys, run, tried := make([]string, singleKeys), rand.Text(), s.facts.singleTried
	for i := range keys {
		keys[i], _ = names.ShardKey(uint32(i), run)
		ask(Call{name: "SET", keys: keys[i : i+1], args: []string{"1", "PX", Millis(defaultTimeout)}}, func(Reply, error) {})
	}
	ask(singleScript.Call(keys), func(found Reply, _ error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.facts.singleAt = (time.Time{}); found.Int() == singleKeys && s.facts.singleTried.Equal(tried) {
			s.facts.singleAt = tried
		}
	})
}
