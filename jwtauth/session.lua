-- What the scripts that write a session share. Times are in ms.
--
-- KEYS[1] is the subject's hash, with these fields for each session:
--   s<id>  "<when it ends> <when it was refreshed> <the µs of its login>"
--   r<id>  the state of its refresh token (see refreshtoken.go)
--   i<id>  its identity, as JSON
--   x<id>  in place of those, if it was replaced: when it would have ended

-- times reads a session's s field.
local function times(value)
  local ends, refreshed, login = string.match(value, '(%d+) (%d+) (%d+)')
  return tonumber(ends), tonumber(refreshed), tonumber(login)
end

-- save writes a session as refreshed now, and returns when it ends.
local function save(id, login, state, identity, max_idle, max_age)
  local ends = math.min(now_ms() + max_idle, math.floor(login / 1000) + max_age)
  redis.call('HSET', KEYS[1], 's' .. id, int(ends) .. ' ' .. int(now_ms()) .. ' ' .. int(login), 'r' .. id, state, 'i' .. id, identity)
  keep(KEYS[1], ends - now_ms())
  return ends
end

local function remove(id)
  redis.call('HDEL', KEYS[1], 's' .. id, 'r' .. id, 'i' .. id)
end
