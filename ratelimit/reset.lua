-- Forgets a key's usage and its ban. A sliding window's log counts only while
-- the hash has its field, so the logs can be left to expire.
--
-- KEYS   the key's hash
-- Reply  "ok"
return once(function()
  for _, field in ipairs(redis.call('HKEYS', KEYS[1])) do
    if string.sub(field, 1, 1) ~= '~' then
      redis.call('HDEL', KEYS[1], field)
    end
  end
  return 'ok', 0
end)
