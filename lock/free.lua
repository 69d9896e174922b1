-- Gives back a token's permit, if it has one, and wakes the waiters if one can go on.
--
-- Item   the token; the waiter's place, or ""; flags: "b" buries the token, and "s" stays in line
-- Reply  for each call, 1 if the token held a permit, or 0
local function free(key, lock, token, place, flags)
  local held, stays = remove(lock.h, token), place ~= '' and string.find(flags, 's')
  local left = remove(lock.w, place)
  if stays then
    enlist(lock, place)
  end
  if string.find(flags, 'b') and not find(lock.x, token) then
    table.insert(lock.x, {id = token, deadline = now + BURIED_MS})
    if #lock.x > MAX_BURIED then
      table.remove(lock.x, 1)
    end
  end
  save(key, lock)
  -- A waiter that hands back its minority of a quorum must not wake itself.
  if (held or left) and #lock.h < permits and lock.w[1] and lock.w[1].id ~= place then
    redis.pcall('PUBLISH', channel, key) -- if that is forbidden, the slow poll finds it
  end
  return held and 1 or 0
end

for i = 1, calls do
  local key, value = call(i)
  local token, flags = ARGV[2 + 3 * i], ARGV[4 + 3 * i]
  local fence, holder, deadline = string.match(value, '^(%d+) h(%S+) (%d+)$')
  if holder == token and flags == '' and deadline + 0 > now then
    -- The usual case: the holder is the only entry.
    written[key] = fence
    redis.call('SET', key, fence, 'KEEPTTL')
    replies[i] = 1
  else
    replies[i] = free(key, parse(value), token, ARGV[3 + 3 * i], flags)
  end
end
return replies
