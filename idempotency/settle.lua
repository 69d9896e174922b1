-- Records how work has ended. An owner whose lease has run out still knows best, and so does
-- one whose record Redis has lost. A full server takes no result.
--
-- KEYS   for each call, the record
-- ARGV   the TTL in ms; the new state, or "free"; "1" if a duplicate of the claim may yet
--        arrive; the number of calls; and for each, the owner, the fingerprint and the result
-- Reply  for each call, "ok", or "taken" if the key is now another call's
local new, ends = ARGV[2], now_ms() + ARGV[1]
local ends_text = int(ends)
if new ~= 'done' then
  allow_when_full(KEYS[1])
end

local function settle(key, caller, fingerprint, value)
  local state, owner, _, old_ends, forgotten = read(key, '~' .. caller .. '.')
  local taken = forgotten or state and owner ~= caller
  if not taken and new ~= 'free' then
    redis.call('HSET', key, 'state', new, 'ends', ends_text, 'value', value)
    if not state then
      redis.call('HSET', key, 'owner', caller, 'print', fingerprint)
    end
    if not state or old_ends < ends then
      keep(key, ARGV[1] + 0)
    end
  end
  if ARGV[3] == '1' then
    add_tombstone(key, '~' .. caller)
  end
  if not taken and new == 'free' then
    free(key)
  end
  return taken and 'taken' or 'ok'
end

local replies = {}
for i, key in ipairs(KEYS) do
  replies[i] = settle(key, ARGV[2 + 3 * i], ARGV[3 + 3 * i], ARGV[4 + 3 * i])
end
return replies
