-- The start of take.lua, renew.lua and free.lua. Each serves many calls at once.
--
-- KEYS     each call's lock, or one for them all
-- ARGV[1]  the channel for waiters
-- ARGV[2]  the number of permits
-- ARGV[3]  the TTL in ms
-- ARGV[4]  the number of calls, whose items follow
--
-- A lock is a string: its last fence, and then " <kind><id> <deadline in ms>" for each
--   h  holder, by its token;
--   w  waiter, by its place, "<ticket>-<token>". They are in the order of their places;
--   x  buried token: a request to take the lock with it may still be on its way.
-- The key outlives its entries, and the moment at which this server's clock passes the fence.
local channel, permits, ttl, calls = ARGV[1], ARGV[2] + 0, ARGV[3] + 0, ARGV[4] + 0
local now = now_ms()

-- A waiter that stops asking loses its place. A request can lie in the network for
-- as long as TCP's maximum segment lifetime.
local WAITER_MS, BURIED_MS = 2000, 120000
local MAX_WAITERS, MAX_BURIED = 1024, 256

local stored = redis.call('MGET', unpack(KEYS))
local written = {}

-- call gives the key and the present value of the i-th call.
local function call(i)
  local at = KEYS[i] and i or 1
  return KEYS[at], written[KEYS[at]] or stored[at] or '0'
end

local function parse(value)
  local lock = {fence = string.match(value, '^%d+') + 0, h = {}, w = {}, x = {}}
  for kind, id, deadline in string.gmatch(value, ' (%a)(%S+) (%d+)') do
    if deadline + 0 > now then
      table.insert(lock[kind], {id = id, deadline = deadline + 0})
    end
  end
  return lock
end

local function save(key, lock)
  local parts, last = {int(lock.fence)}, math.floor(lock.fence / 1000) + ttl
  for _, kind in ipairs({'h', 'w', 'x'}) do
    for _, entry in ipairs(lock[kind]) do
      parts[#parts + 1] = kind .. entry.id .. ' ' .. int(entry.deadline)
      last = math.max(last, entry.deadline)
    end
  end
  written[key] = table.concat(parts, ' ')
  if last > now then
    redis.call('SET', key, written[key], 'PX', int(last - now))
  else
    redis.call('DEL', key)
  end
end

local function find(entries, id)
  for i, entry in ipairs(entries) do
    if entry.id == id then
      return i
    end
  end
end

local function remove(entries, id)
  local i = find(entries, id)
  return i and table.remove(entries, i)
end

-- ahead counts the waiters before a place. All are before a call that has none.
local function ahead(lock, place)
  local n = 0
  while lock.w[n + 1] and (place == '' or lock.w[n + 1].id < place) do
    n = n + 1
  end
  return n
end

local function enlist(lock, place)
  remove(lock.w, place)
  if place ~= '' and #lock.w < MAX_WAITERS then
    table.insert(lock.w, ahead(lock, place) + 1, {id = place, deadline = now + WAITER_MS})
  end
end

local replies = {}
