-- Begins, changes or ends a key's ban.
--
-- KEYS   the key's hash
-- ARGV   how long the ban lasts from now, in microseconds; 0 ends it
-- Reply  "ok"
return once(function()
  redis.call('HSET', KEYS[1], 'ban', int(now_us() + ARGV[1]))
  return 'ok', math.ceil(ARGV[1] / 1000)
end)
