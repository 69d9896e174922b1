-- What the scripts that write or list sessions share, after session.lua.

-- times reads a session's s field.
local function times(value)
  local ends, refreshed, login = string.match(value, '(%d+) (%d+) (%d+)')
  return tonumber(ends), tonumber(refreshed), tonumber(login)
end

-- save writes a session as refreshed now, and returns when it ends. Use at a site
-- is use of the parent too, which therefore never ends first.
local function save(id, login, state, identity, max_idle, max_age)
  local ends = math.min(now_ms() + max_idle, math.floor(login / 1000) + max_age)
  local value = int(ends) .. ' ' .. int(now_ms()) .. ' ' .. int(login)
  redis.call('HSET', KEYS[1], 's' .. id, value, 'r' .. id, state, 'i' .. id, identity)
  local parent = 's' .. parent_of(id)
  if times(redis.call('HGET', KEYS[1], parent)) < ends then
    redis.call('HSET', KEYS[1], parent, value)
  end
  keep(KEYS[1], ends - now_ms())
  return ends
end

local function remove(id)
  redis.call('HDEL', KEYS[1], 's' .. id, 'r' .. id, 'i' .. id)
end

local function earlier(a, b)
  return a.order < b.order
end
