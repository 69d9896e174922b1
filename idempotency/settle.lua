-- Records how the work ended. An owner whose lease has run out still knows best,
-- and so does one whose record Redis has lost.
--
-- KEYS   as in record.lua
-- ARGV   the owner, the print, the TTL in ms, the new state or "free", the result
-- Reply  "ok", or "taken" if the key is now another call's
return once(function()
  local state, owner = read()
  if state and owner ~= ARGV[1] then
    return 'taken'
  end
  free()
  if ARGV[4] == 'free' then
    redis.call('HSET', key, 'void', ARGV[1])
    return 'ok', 0
  end
  redis.call('HSET', key, 'state', ARGV[4], 'owner', ARGV[1], 'print', ARGV[2],
    'ends', int(now_ms() + ARGV[3]), 'value', ARGV[5])
  return 'ok', tonumber(ARGV[3])
end)
