-- Revokes the copies of an id whose stamps are below the given one. The floor
-- never falls, so a late repeat changes nothing.
--
-- KEYS[1]  the id's hash
-- ARGV     the stamp; how long the hash must live, in ms
-- Reply    1
local stamp = tonumber(ARGV[1])
local old = redis.call('HMGET', KEYS[1], 'floor', 'last')
redis.call('HSET', KEYS[1], 'only', '',
  'floor', int(math.max(stamp, tonumber(old[1] or 0))),
  'last', int(math.max(stamp, tonumber(old[2] or 0))))
keep(KEYS[1], tonumber(ARGV[2]))
return 1
