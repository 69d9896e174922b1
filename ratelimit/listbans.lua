-- Reads a page of the index of bans, from the one that ends last.
--
-- KEYS   the index
-- ARGV   the first rank, the last rank
-- Reply  {the time in microseconds, {key, ...}}
return {int(now_us()), redis.call('ZREVRANGE', KEYS[1], ARGV[1], ARGV[2])}
