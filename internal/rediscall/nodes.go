package rediscall

import (
	"context"
	"slices"
	"time"
)

// lineFor does no I/O: MasterForKey needs none once the client has its map.
func (c *Caller) lineFor(ctx context.Context, call *Call) *line {
	if call.pooled() && c.slots.Load() {
		call.unpool()
	}
	if c.cluster == nil || !c.mapped.Load() {
		return c.front
	}
	l, err := c.nodeLine(ctx, call.firstKey())
	if err != nil {
		return c.front
	}
	return l
}

func (c *Caller) nodeLine(ctx context.Context, key string) (*line, error) {
	node, err := c.cluster.MasterForKey(ctx, key)
	if err != nil {
		return nil, err
	}
	l, ok := c.nodes.Load(node)
	if !ok {
		c.forgetIdleNodes()
		l, _ = c.nodes.LoadOrStore(node, &line{caller: c})
	}
	return l.(*line), nil
}

// forgetIdleNodes keeps nodes that have left the cluster from piling up. A line
// that is forgotten still sends whatever is added to it.
func (c *Caller) forgetIdleNodes() {
	c.nodes.Range(func(node, l any) bool {
		if l.(*line).idleFor(time.Minute) {
			c.nodes.Delete(node)
		}
		return true
	})
}

// Clustered reports whether keys in different slots can be on different servers.
func (c *Caller) Clustered() bool {
	return c.cluster != nil
}

// route learns the cluster's map, and moves each command to its node's line.
func (l *line) route(b *batch) {
	c := l.caller
	defer l.end(b)
	var used []*line
	var fault error
	for _, cmd := range b.commands {
		var node *line
		// With no map, every further try would wait for the same servers.
		if fault == nil || c.mapped.Load() {
			node, fault = c.nodeLine(c.workers.ctx, cmd.firstKey())
		}
		if fault != nil {
			l.giveUp(cmd, fault)
			continue
		}
		c.mapped.Store(true)
		node.adopt(cmd)
		if !slices.Contains(used, node) {
			used = append(used, node)
		}
	}
	for _, node := range used {
		node.flush()
	}
}
