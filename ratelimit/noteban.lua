-- Adds a key to the index of bans, which drops those that end soonest when it
-- is full. The index only says where to look: a key's own state has the truth.
--
-- KEYS   the index, a ZSet of keys by the ms at which their bans end
-- ARGV   the key, the ban's length in ms, the size limit of the index
-- Reply  1
local now = now_ms()
local ends = now + ARGV[2] + 1
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', int(now))
redis.call('ZADD', KEYS[1], 'GT', int(ends), ARGV[1])
local over = redis.call('ZCARD', KEYS[1]) - ARGV[3]
if over > 0 then
  redis.call('ZREMRANGEBYRANK', KEYS[1], 0, over - 1)
end
keep(KEYS[1], ends - now)
return 1
