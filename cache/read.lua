-- Reads an entry for the local level, which must not keep it longer than Redis.
--
-- KEYS   the entry, the epoch (see keys.go)
-- Reply  {the entry, the epoch, the entry's life in ms}
local reply = redis.call('MGET', KEYS[1], KEYS[2])
reply[3] = redis.call('PTTL', KEYS[1])
return reply
