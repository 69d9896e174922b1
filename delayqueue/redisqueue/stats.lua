-- Counts the messages. One whose lease has lapsed is ready again.
--
-- KEYS   as in queue.lua
-- Reply  waiting, ready, running, dead
local now = int(now_us())
local ready = redis.call('ZCOUNT', DUE, '-inf', now)
local lapsed = redis.call('ZCOUNT', LEASES, '-inf', now)
return {redis.call('ZCARD', DUE) - ready, ready + lapsed, redis.call('ZCARD', LEASES) - lapsed, redis.call('ZCARD', DEAD)}
