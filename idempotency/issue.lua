-- Stores a new token.
--
-- KEYS   the token's hash: "ends" is the ms at which it expires, and "used" is
--        set once it has been consumed
-- ARGV   its life in ms
-- Reply  "ok"
return once(function()
  redis.call('HSET', KEYS[1], 'ends', int(now_ms() + ARGV[1]))
  return 'ok', tonumber(ARGV[1])
end)
