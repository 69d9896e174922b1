-- Takes a permit, unless waiters with an earlier place need all that are free.
-- A resend finds its own token among the holders, and wins again.
--
-- Item   the token; the waiter's place, or "" not to wait in line
-- Reply  for each call, the fence; or {a ticket behind all waiters, ms until an entry runs out}
local clock_fence, deadline = int(now_us()), ' ' .. int(now + ttl)

local function take(key, lock, token, place)
  local buried = find(lock.x, token)
  if not buried and (remove(lock.h, token) or #lock.h + ahead(lock, place) < permits) then
    remove(lock.w, place)
    table.insert(lock.h, {id = token, deadline = now + ttl})
    lock.fence = math.max(lock.fence + 1, now_us())
    save(key, lock)
    return lock.fence
  end
  if not buried and place ~= '' then
    enlist(lock, place)
    save(key, lock)
  end
  local ticket, soonest = now_us(), now + WAITER_MS
  for _, holder in ipairs(lock.h) do
    soonest = math.min(soonest, holder.deadline)
  end
  for _, waiter in ipairs(lock.w) do
    soonest = math.min(soonest, waiter.deadline)
    ticket = math.max(ticket, string.match(waiter.id, '^%d+') + 1)
  end
  return {ticket, soonest - now}
end

for i = 1, calls do
  local key, value = call(i)
  local token, fence = ARGV[3 + 2 * i], tonumber(value)
  if fence and fence < now_us() then
    -- The usual case, a lock with no entries, needs no parsing.
    written[key] = clock_fence .. ' h' .. token .. deadline
    redis.call('SET', key, written[key], 'PX', ARGV[3])
    replies[i] = now_us()
  else
    replies[i] = take(key, parse(value), token, ARGV[4 + 2 * i])
  end
end
return replies
